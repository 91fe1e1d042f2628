package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
)

// Without unmapped_type, an index that has no mapping yet is refused.
const (
	sortBySeqNo = `{"_seq_no":{"order":"asc","unmapped_type":"long"}}`
	sortByDoc   = `"_doc"`
)

// pointInTime pages with search_after, so any page can be asked for again.
type pointInTime struct {
	read *partitionRead
	id   string
	// shards is how many the context holds, or zero until a reply says so.
	shards int
	body   object
	// after holds the sort values of the last hit.
	after json.RawMessage
	// OpenSearch has no sort key that is unique across shards. Where a context spans several, a page
	// overlaps the last by the hits that had the values of after; ties holds those.
	overlap bool
	ties    map[documentKey]bool
}

type documentKey struct{ index, id, routing string }

func keyOf(doc hits.Doc) documentKey { return documentKey{doc.Index, doc.ID, doc.Routing} }

// openPointInTime can return a context together with an error, for the caller to release.
func openPointInTime(ctx context.Context, read *partitionRead, body object) (*pointInTime, error) {
	p, openSearch := read.partition, read.server.OpenSearch
	query := url.Values{"keep_alive": {read.keepAliveText()}}
	if preference := p.preference(openSearch); preference != "" {
		query.Set("preference", preference)
	}
	if len(p.Routing) > 0 {
		query.Set("routing", strings.Join(p.Routing, ","))
	}
	path := "/" + url.PathEscape(p.target()) + "/_pit"
	if openSearch {
		path = "/" + url.PathEscape(p.target()) + "/_search/point_in_time"
		query.Set("allow_partial_pit_creation", "false")
	}
	reply, err := read.sendOpening(ctx, wire.Raw{Method: http.MethodPost, Path: path, Query: query})
	if err != nil {
		return nil, err
	}
	var opened struct {
		ID     string      `json:"id"`
		PitID  string      `json:"pit_id"`
		Shards wire.Shards `json:"_shards"`
	}
	if err := json.Unmarshal(reply.Body, &opened); err != nil || opened.ID+opened.PitID == "" {
		return nil, wire.Malformed(read.operation, cmp.Or(err, errors.New("it has no id of a point in time")))
	}
	pit := &pointInTime{read: read, id: cmp.Or(opened.PitID, opened.ID), shards: opened.Shards.Total, body: body}
	tiebreaker := sortByDoc
	switch {
	case read.bySeqNo():
		tiebreaker = sortBySeqNo
	case !openSearch:
		tiebreaker = `"_shard_doc"`
	default:
		pit.overlap = p.Shard == nil
	}
	body["sort"] = list(append(slices.Clone(read.search.sort), json.RawMessage(tiebreaker))...)
	return pit, opened.Shards.Check(read.operation)
}

func (p *pointInTime) fetch(ctx context.Context, size int) (hits.Page, error) {
	p.body["size"] = strconv.AppendInt(nil, int64(size+len(p.ties)), 10)
	p.body["track_total_hits"] = strconv.AppendBool(nil, p.after == nil)
	delete(p.body, "aggs")
	if p.after == nil && p.read.noting {
		p.body["aggs"] = json.RawMessage(askLastSeqNo)
	}
	if p.after != nil {
		after, err := p.searchAfter()
		if err != nil {
			return hits.Page{}, wire.Malformed(p.read.operation, err)
		}
		p.body["search_after"] = after
	}
	page, err := p.search(ctx, p.body, p.read.buffer())
	if err != nil {
		return page, err
	}
	if len(p.ties) > 0 {
		page.Docs = slices.DeleteFunc(page.Docs, func(doc hits.Doc) bool { return p.ties[keyOf(doc)] })
	}
	if len(page.Docs) == 0 {
		return page, nil
	}
	last := page.Docs[len(page.Docs)-1].Sort
	switch {
	case last == nil:
		return page, wire.Malformed(p.read.operation, errors.New("a hit has no sort values"))
	case !bytes.Equal(last, p.after):
		p.after, p.ties = bytes.Clone(last), map[documentKey]bool{}
	case !p.overlap:
		return page, fmt.Errorf("%s: %w: the server sent the same page again", p.read.operation, eserr.ErrIncomplete)
	}
	for i := len(page.Docs) - 1; p.overlap && i >= 0 && bytes.Equal(page.Docs[i].Sort, last); i-- {
		p.ties[keyOf(page.Docs[i])] = true
	}
	return page, nil
}

// searchAfter steps back by one document number for an overlap.
func (p *pointInTime) searchAfter() (json.RawMessage, error) {
	if !p.overlap {
		return p.after, nil
	}
	var values []json.RawMessage
	if err := json.Unmarshal(p.after, &values); err != nil || len(values) == 0 {
		return nil, errors.New("a hit's sort values are not a list")
	}
	doc, err := strconv.Atoi(string(values[len(values)-1]))
	values[len(values)-1] = json.RawMessage(strconv.Itoa(doc - 1))
	return list(values...), err
}

func (p *pointInTime) search(ctx context.Context, body object, buffer []byte) (hits.Page, error) {
	read := p.read
	body["pit"] = fmt.Appendf(nil, `{"id":%s,"keep_alive":%q}`, quote(p.id), read.keepAliveText())
	request := esapi.SearchRequest{Body: bytes.NewReader(body.encode()), AllowPartialSearchResults: new(false)}
	reply, err := read.client.SendWithin(ctx, read.operation, request, buffer, hits.ReplyLimit(read.size))
	if err != nil {
		return hits.Page{}, err
	}
	page, err := hits.ScanPage(read.operation, reply.Body, read.docs)
	if err != nil {
		return page, err
	}
	p.id = cmp.Or(page.ContextID, p.id)
	if p.shards = cmp.Or(p.shards, page.Shards.Total); page.Shards.Total != p.shards {
		return page, fmt.Errorf("%s: %w: %d of %d shards answered", read.operation, eserr.ErrIncomplete, page.Shards.Total, p.shards)
	}
	return page, nil
}

func (p *pointInTime) count(ctx context.Context, body object) (int64, error) {
	body["size"], body["track_total_hits"] = json.RawMessage("0"), json.RawMessage("true")
	page, err := p.search(ctx, body, nil)
	return page.Total, err
}

func (p *pointInTime) repeatable(error) bool { return true }

// keepAlive may fail: the next page then finds out why.
func (p *pointInTime) keepAlive(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseGrace)
	defer cancel()
	_, _ = p.search(ctx, object{"size": json.RawMessage("0"), "track_total_hits": json.RawMessage("false")}, nil)
}

func (p *pointInTime) release(ctx context.Context) error {
	request := wire.Raw{Method: http.MethodDelete, Path: "/_pit", Body: object{"id": quote(p.id)}.encode()}
	if p.read.server.OpenSearch {
		request.Path, request.Body = "/_search/point_in_time", object{"pit_id": list(quote(p.id))}.encode()
	}
	_, err := p.read.client.Send(ctx, p.read.operation, request, nil)
	return err
}

func (r *Reader) keepAliveText() string {
	return strconv.FormatInt(r.keepAlive.Milliseconds(), 10) + "ms"
}

// sendOpening sends a request that opens a context.
func (r *partitionRead) sendOpening(ctx context.Context, request esapi.Request) (wire.Reply, error) {
	late, cancel := lingering(ctx)
	defer cancel()
	reply, err := r.client.Send(late, r.operation, request, nil)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%s: %w", r.operation, ctx.Err())
	}
	return reply, err
}
