package entries

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

const (
	// oneSearch is the most entries that are fetched without paging.
	oneSearch = 3000
	getBatch  = 1000
)

// Index is an index of entries. To every method, one that does not exist is empty.
type Index struct {
	name   string
	client *wire.Client
	reader *source.Reader
}

// Policy gives the retries of a host's settings, whose zero values are those of [source.Config].
func Policy(given *esretry.Policy, retries int, delay time.Duration) (retry.Policy, error) {
	if fault := retry.Fault(given, retries, delay); fault != "" {
		return retry.Policy{}, fmt.Errorf("%w: %s", eserr.ErrInvalid, fault)
	}
	return retry.From(given, retries, delay, 2*time.Second), nil
}

// Open checks the settings. It sends no request.
func Open(transport esapi.Transport, name string, policy retry.Policy) (*Index, error) {
	if err := mapping.CheckIndexName(name); err != nil {
		return nil, fmt.Errorf("index %q: %w: %w", name, eserr.ErrInvalid, err)
	}
	reader, err := source.NewReader(source.Config{Transport: transport, Retry: policy.Exported()})
	if err != nil {
		return nil, fmt.Errorf("index %q: %w", name, err)
	}
	return &Index{name: name, client: &wire.Client{Transport: transport, Retry: policy}, reader: reader}, nil
}

func (x *Index) operation(verb string) string { return fmt.Sprintf("%s %q", verb, x.name) }

func unlessMissing(err error) error {
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil
	}
	return err
}

// Get fetches entries in real time, in the order of ids. It fails unless it knows of each whether it exists.
func (x *Index) Get(ctx context.Context, ids []string) ([]hits.Result, error) {
	all := make([]hits.Result, 0, len(ids))
	for batch := range slices.Chunk(ids, getBatch) {
		refs := make([]hits.Ref, len(batch))
		for i, id := range batch {
			refs[i] = hits.Ref{Index: x.name, ID: id}
		}
		results, err := hits.Get(ctx, x.client, refs)
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			if err := unlessMissing(result.Err); err != nil {
				return nil, err
			}
		}
		all = append(all, results...)
	}
	return all, nil
}

// Find gives the entries that match a query, built from the index's present mapping. It needs one
// search unless they are many. An error is the last pair.
func (x *Index) Find(ctx context.Context, build func(Mapping) Query) iter.Seq2[hits.Doc, error] {
	return func(yield func(hits.Doc, error) bool) {
		if err := x.find(ctx, build, func(doc hits.Doc) bool { return yield(doc, nil) }); err != nil {
			yield(hits.Doc{}, err)
		}
	}
}

func (x *Index) find(ctx context.Context, build func(Mapping) Query, yield func(hits.Doc) bool) error {
	mapped, err := x.Mapping(ctx)
	if err != nil {
		return unlessMissing(err)
	}
	query := build(mapped)
	page, err := x.search(ctx, query)
	// An index can have a low limit on a page's size, to which a paged read adapts.
	if errors.Is(err, eserr.ErrInvalid) || errors.Is(err, eserr.ErrTooLarge) || err == nil && page.Total != int64(len(page.Docs)) {
		return x.scan(ctx, query, yield)
	}
	if err != nil {
		return unlessMissing(err)
	}
	for _, doc := range page.Docs {
		if doc.Source == nil {
			return hits.NoSource(doc)
		}
		if !yield(doc) {
			break
		}
	}
	return nil
}

func (x *Index) search(ctx context.Context, query Query) (page hits.Page, err error) {
	operation := x.operation("search")
	body := fmt.Appendf(nil, `{"query":%s,"size":%d,"sort":"_doc","seq_no_primary_term":true}`, query, oneSearch)
	err = x.client.Retry.Do(ctx, wire.Transient, func() error {
		reply, err := x.client.Send(ctx, operation, x.searchRequest(body), nil)
		if err == nil {
			page, err = hits.ScanPage(operation, reply.Body, nil)
		}
		return err
	})
	return page, err
}

func (x *Index) searchRequest(body []byte) esapi.Request {
	return esapi.SearchRequest{Index: wire.Names(x.name), Body: bytes.NewReader(body), AllowPartialSearchResults: new(false)}
}

func (x *Index) scan(ctx context.Context, query Query, yield func(hits.Doc) bool) error {
	request := source.Request{Indices: []string{x.name}, Body: fmt.Appendf(nil, `{"query":%s}`, query)}
	partitions, err := x.reader.Partitions(ctx, request)
	if err != nil {
		return unlessMissing(err)
	}
	for _, partition := range partitions {
		for page, err := range x.reader.Pages(ctx, request, partition, source.Cursor{}) {
			if err != nil {
				return err
			}
			for _, hit := range page.Hits {
				doc := hits.Doc{Index: hit.Index, ID: hit.ID, Routing: hit.Routing, Source: hit.Source, SeqNo: hit.SeqNo, PrimaryTerm: hit.PrimaryTerm}
				if !yield(doc) {
					return nil
				}
			}
		}
	}
	return nil
}

// Decoded turns a stream of documents into one of the records that decode keeps.
func Decoded[R any](docs iter.Seq2[hits.Doc, error], decode func(hits.Doc) (record R, keep bool)) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for doc, err := range docs {
			if err != nil {
				var none R
				yield(none, err)
				return
			}
			if record, keep := decode(doc); keep && !yield(record, nil) {
				return
			}
		}
	}
}

type bucketsReply struct {
	TimedOut     bool        `json:"timed_out"`
	Shards       wire.Shards `json:"_shards"`
	Aggregations struct {
		Values *struct {
			After   json.RawMessage `json:"after_key"`
			Buckets []struct {
				Key struct {
					Value string `json:"value"`
				} `json:"key"`
			} `json:"buckets"`
		} `json:"values"`
	} `json:"aggregations"`
}

// Distinct gives, in ascending order, the values that a keyword field has in the matching entries.
func (x *Index) Distinct(ctx context.Context, query Query, field string) ([]string, error) {
	const pageSize = 500
	operation := x.operation("search")
	var values []string
	for after := ""; ; {
		body := fmt.Appendf(nil, `{"size":0,"query":%s,"aggs":{"values":{"composite":{"size":%d,"sources":[{"value":{"terms":{"field":%q}}}]%s}}}}`,
			query, pageSize, field, after)
		reply, err := wire.CallChecked(ctx, x.client, operation, func() esapi.Request { return x.searchRequest(body) }, func(r bucketsReply) error {
			if r.TimedOut || r.Aggregations.Values == nil {
				return fmt.Errorf("%s: %w: the search did not finish", operation, eserr.ErrIncomplete)
			}
			return r.Shards.Check(operation)
		})
		if err != nil {
			return nil, unlessMissing(err)
		}
		page := reply.Aggregations.Values
		for _, bucket := range page.Buckets {
			values = append(values, bucket.Key.Value)
		}
		if len(page.Buckets) < pageSize {
			return values, nil
		}
		after = `,"after":` + string(page.After)
	}
}
