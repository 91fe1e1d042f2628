package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/hits"
	"github.com/esthread/esthread/internal/wire"
)

// scroll moves on with every request that reaches the server, answered or not. A page that a
// transport loses without telling us shows in the total.
type scroll struct {
	read    *partitionRead
	body    object
	id      string
	started bool
}

func newScroll(read *partitionRead, body object) *scroll {
	switch {
	case read.bySeqNo():
		body["sort"] = list(json.RawMessage(sortBySeqNo))
	case len(read.search.sort) > 0:
		body["sort"] = list(read.search.sort...)
	default:
		body["sort"] = list(json.RawMessage(sortByDoc))
	}
	if read.partition.Slice != nil {
		body["slice"], _ = json.Marshal(read.partition.Slice)
	}
	body["track_total_hits"] = json.RawMessage("true")
	return &scroll{read: read, body: body}
}

func (s *scroll) fetch(ctx context.Context, size int) (hits.Page, error) {
	read := s.read
	var (
		reply wire.Reply
		err   error
	)
	if s.started {
		body := object{"scroll_id": quote(s.id), "scroll": quote(read.keepAliveText())}.encode()
		reply, err = read.client.Send(ctx, read.operation, esapi.ScrollRequest{Body: bytes.NewReader(body)}, read.buffer())
	} else {
		_ = s.release(ctx) // What an earlier try opened expires if this fails.
		s.id, s.body["size"] = "", json.RawMessage(strconv.Itoa(size))
		reply, err = read.sendOpening(ctx, esapi.SearchRequest{
			Index:                     wire.Names(read.partition.target()),
			Routing:                   read.partition.Routing,
			Preference:                read.partition.preference(read.server.OpenSearch),
			Scroll:                    read.keepAlive,
			AllowPartialSearchResults: new(false),
			Body:                      bytes.NewReader(s.body.encode()),
		})
	}
	if err != nil && reply.Body == nil {
		return hits.Page{}, err
	}
	// Even a reply that is cut off or too large begins with the id to release.
	page, scanErr := hits.ScanPage(read.operation, reply.Body, read.docs)
	s.id = cmp.Or(page.ContextID, s.id)
	err = cmp.Or(err, scanErr)
	s.started = s.started || err == nil
	return page, err
}

// repeatable allows a later page to be asked for again only if the server turned the request away.
func (s *scroll) repeatable(err error) bool {
	refusal, ok := errors.AsType[*eserr.ServerError](err)
	return !s.started || ok && refusal.Status == http.StatusTooManyRequests
}

// keepAlive does nothing: a scroll cannot be touched without moving it.
func (s *scroll) keepAlive(context.Context) {}

func (s *scroll) release(ctx context.Context) error {
	if s.id == "" {
		return nil
	}
	body := object{"scroll_id": list(quote(s.id))}.encode()
	_, err := s.read.client.Send(ctx, s.read.operation, esapi.ClearScrollRequest{Body: bytes.NewReader(body)}, nil)
	return err
}
