package source

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/mapping"
)

// Document is a hit with its source decoded.
type Document[T any] struct {
	Value T
	// Index, ID and Routing are as in [Hit].
	Index, ID, Routing string

	_ [0]func()
}

// Documents reads every document of a search once, and decodes it with encoding/json. It reads several shards
// at once, unless the search has a sort. An error is the last pair, also that of a document which does not fit T.
// A number that goes into an interface is a json.Number, so that it keeps its digits.
//
// For any other setting, use a [Builder].
func Documents[T any](ctx context.Context, transport esapi.Transport, request Request) iter.Seq2[Document[T], error] {
	builder := NewBuilder[Document[T]]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
		SearchRequestFn(func() Request { return request }).
		MapToItemFn(func(hit Hit) (Document[T], error) {
			document, decoder := Document[T]{Index: hit.Index, ID: hit.ID, Routing: hit.Routing}, json.NewDecoder(bytes.NewReader(hit.Source))
			decoder.UseNumber()
			err := decoder.Decode(&document.Value)
			return document, err
		})
	if body, _ := mapping.ParseObject(request.Body); body.Get("sort") == nil { // The read judges one that is broken.
		builder.EnableSlicing()
	}
	documents, err := builder.Build()
	if err != nil {
		return func(yield func(Document[T], error) bool) { yield(Document[T]{}, err) }
	}
	return documents.All(ctx)
}
