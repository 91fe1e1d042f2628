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
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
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

// sizeBySamples finds the size for a scroll, which keeps that of its first page, by plain searches.
func (r *partitionRead) sizeBySamples(ctx context.Context, body object) error {
	body["sort"], body["track_total_hits"] = list(json.RawMessage(sortByDoc)), json.RawMessage("false")
	for !r.sized && r.size < r.sizeLimit {
		body["size"] = json.RawMessage(strconv.Itoa(r.size))
		reply, err := r.client.SendWithin(ctx, r.operation, r.searchRequest(body), nil, hits.ReplyLimit(r.size))
		if err != nil {
			return err
		}
		sample, err := hits.ScanPage(r.operation, reply.Body, nil)
		if err != nil {
			return err
		}
		if len(sample.Docs) < r.size {
			r.sized = true // All of them fit one page.
			break
		}
		next := min(hits.NextSize(r.size, len(sample.Docs), sample.Bytes), r.sizeLimit)
		r.size, r.sized = next, next <= 2*r.size
	}
	return nil
}

func (r *partitionRead) searchRequest(body object) esapi.SearchRequest {
	return esapi.SearchRequest{
		Index:                     wire.Names(r.partition.target()),
		Routing:                   r.partition.Routing,
		Preference:                r.partition.preference(r.server.OpenSearch),
		AllowPartialSearchResults: new(false),
		Body:                      bytes.NewReader(body.encode()),
	}
}

func (s *scroll) fetch(ctx context.Context, size int) (hits.Page, error) {
	read := s.read
	var (
		reply wire.Reply
		err   error
	)
	if s.started {
		body := object{"scroll_id": quote(s.id), "scroll": quote(read.keepAliveText())}.encode()
		reply, err = read.client.Send(wire.OnlyTry(ctx), read.operation, esapi.ScrollRequest{Body: bytes.NewReader(body)}, read.buffer())
	} else {
		_ = s.release(ctx) // What an earlier try opened expires if this fails.
		s.id, s.body["size"] = "", json.RawMessage(strconv.Itoa(size))
		request := read.searchRequest(s.body)
		request.Scroll = read.keepAlive
		reply, err = read.sendOpening(ctx, request)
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
