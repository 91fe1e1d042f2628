package side

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// choice is the part of its source that a copy takes. The rest is hidden, as by a filtered alias.
type choice struct {
	query       json.RawMessage
	mappingType string
}

func (c choice) narrows(target catalog.Target) bool {
	hasOthers := func(index catalog.Index) bool { return !slices.Equal(index.Types, []string{c.mappingType}) }
	return c.query != nil || c.mappingType != "" && slices.ContainsFunc(target.Indices, hasOthers)
}

// Scan is the request for all of an index's documents.
func (c *Cluster) Scan(index string, detail Detail) source.Request {
	return c.search(index, detail, nil)
}

// search is for those that match a query, or with none for all.
func (c *Cluster) search(index string, detail Detail, query json.RawMessage) source.Request {
	switch {
	case query == nil:
		query = c.choice.query
	case c.choice.query != nil:
		query = fmt.Appendf(nil, `{"bool":{"filter":[%s,%s]}}`, query, c.choice.query)
	}
	var body mapping.Object
	if detail == NoSource {
		body = append(body, mapping.Member{Name: "_source", Value: json.RawMessage("false")})
	}
	if query != nil {
		body = append(body, mapping.Member{Name: "query", Value: query})
	}
	request := source.Request{Indices: []string{index}, Body: body.JSON()}
	if c.choice.mappingType != "" {
		request.Types = []string{c.choice.mappingType}
	}
	return request
}

// Glimpse stands for a document.
type Glimpse struct {
	ID, Routing string
	Hash        uint64
}

var glimpseSeed = maphash.MakeSeed()

// GlimpseOf hashes the source's bytes, in a way that holds within one process.
func GlimpseOf(id, routing string, source json.RawMessage) Glimpse {
	return Glimpse{ID: id, Routing: routing, Hash: maphash.Bytes(glimpseSeed, source)}
}

// Glimpses reads all of an index's documents in the fastest way, which has no cursor.
func (c *Cluster) Glimpses(ctx context.Context, index string) iter.Seq2[Glimpse, error] {
	documents, err := c.whole().EnableSlicing().
		SearchRequestFn(func() source.Request { return c.Scan(index, WithSource) }).
		MapToItemFn(func(hit source.Hit) (Glimpse, error) { return GlimpseOf(hit.ID, hit.Routing, hit.Source), nil }).
		Build()
	if err != nil {
		return func(yield func(Glimpse, error) bool) { yield(Glimpse{}, err) }
	}
	return documents.All(ctx)
}
