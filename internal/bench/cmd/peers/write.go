package main

import (
	"bytes"
	"context"
	"errors"

	"github.com/elastic/go-docappender/v2"
	"github.com/elastic/go-elasticsearch/v8/esutil"
	"github.com/olivere/elastic/v7"
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/bench/task"
)

func writeOlivere(ctx context.Context, t task.Task) (tally task.Tally, err error) {
	client, err := newOlivere(t)
	if err != nil {
		return tally, err
	}
	processor, err := client.BulkProcessor().Workers(task.Workers).BulkActions(task.PageSize).Stats(true).Do(ctx)
	if err != nil {
		return tally, err
	}
	err = task.EachDocument(t.File, func(id string, source []byte) error {
		processor.Add(elastic.NewBulkIndexRequest().UseEasyJSON(true).Index(t.Index).Id(id).Doc(string(source)))
		return nil
	})
	err = errors.Join(err, processor.Close())
	return task.Tally{Documents: processor.Stats().Succeeded}, err
}

func writeEsutil(ctx context.Context, t task.Task) (tally task.Tally, err error) {
	transport, err := newTransport(t)
	if err != nil {
		return tally, err
	}
	indexer, err := esutil.NewBulkIndexer(esutil.BulkIndexerConfig{
		Client: transport, Index: t.Index, NumWorkers: task.Workers, FlushBytes: 1 << 20,
		FilterPath: []string{"items.*.status", "items.*.error"},
	})
	if err != nil {
		return tally, err
	}
	err = task.EachDocument(t.File, func(id string, source []byte) error {
		return indexer.Add(ctx, esutil.BulkIndexerItem{Action: "index", DocumentID: id, Body: bytes.NewReader(bytes.Clone(source))})
	})
	err = errors.Join(err, indexer.Close(ctx))
	return task.Tally{Documents: int64(indexer.Stats().NumFlushed)}, err
}

// writeDocappender uses the library's bulk indexers, because its Appender cannot set an id.
func writeDocappender(ctx context.Context, t task.Task) (tally task.Tally, err error) {
	transport, err := newTransport(t)
	if err != nil {
		return tally, err
	}
	config := docappender.BulkIndexerConfig{Client: transport}
	if t.Compress {
		config.CompressionLevel = 1
	}
	free := make(chan *docappender.BulkIndexer, task.Workers+1)
	for range cap(free) {
		indexer, err := docappender.NewBulkIndexer(config)
		if err != nil {
			return tally, err
		}
		free <- indexer
	}
	var group errgroup.Group
	group.SetLimit(task.Workers)
	open := <-free
	flush := func() {
		full := open
		tally.Documents += int64(full.Items())
		group.Go(func() error {
			defer func() { free <- full }()
			stats, err := full.Flush(ctx)
			if err == nil && len(stats.FailedDocs) > 0 {
				err = errors.New(stats.FailedDocs[0].Error.Type)
			}
			return err
		})
		open = <-free
	}
	body := bytes.NewReader(nil)
	err = task.EachDocument(t.File, func(id string, source []byte) error {
		body.Reset(source)
		err := open.Add(docappender.BulkIndexerItem{Action: "index", Index: t.Index, DocumentID: id, Body: body})
		if open.Items() == task.PageSize {
			flush()
		}
		return err
	})
	flush()
	return tally, errors.Join(err, group.Wait())
}
