// Parts reads and writes with esthread's source and sink, on their defaults.
package main

import (
	"context"
	"errors"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

func main() {
	task.Main(map[string]func(context.Context, task.Task) (task.Tally, error){"read": read, "write": write})
}

func read(ctx context.Context, t task.Task) (tally task.Tally, err error) {
	hits, err := source.NewBuilder[source.Hit]().
		ClientFn(func(context.Context) (esapi.Transport, error) {
			return connect.New(connect.Config{URL: t.URL, Compress: t.Compress})
		}).
		SearchRequestFn(func() source.Request { return source.Request{Indices: []string{t.Index}} }).
		MapToItemFn(func(hit source.Hit) (source.Hit, error) { return hit, nil }).
		EnableSlicing().
		Build()
	if err != nil {
		return tally, err
	}
	for hit, err := range hits.All(ctx) {
		if err != nil {
			return tally, err
		}
		tally.Add(hit.ID, hit.Source)
	}
	return tally, nil
}

func write(ctx context.Context, t task.Task) (tally task.Tally, err error) {
	transport, err := connect.New(connect.Config{URL: t.URL, Compress: t.Compress})
	if err != nil {
		return tally, err
	}
	client, err := sink.NewClient(sink.Config{Transport: transport})
	if err != nil {
		return tally, err
	}
	writer, err := client.NewWriter(ctx, sink.WriterConfig{})
	if err != nil {
		return tally, err
	}
	err = task.EachDocument(t.File, func(id string, source []byte) error {
		return writer.Add(ctx, sink.Item{Index: t.Index, ID: id, Body: source})
	})
	err = errors.Join(err, writer.Close(ctx))
	return task.Tally{Documents: writer.Stats().Succeeded}, err
}
