package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// fullBatchBytes is the size of documents at which a batch takes no further page.
const fullBatchBytes = 3 << 20

// sighting is a document as a scan saw it, which may be out of date, with its record.
type sighting struct {
	row      *state.Row
	index    *cluster.Index
	document cluster.Document
	// alone may hold the document, parsed under the index's shape for the case that it has no item.
	alone *compare.Sides
}

// asRecorded reports whether the ledger knows of a document in this place.
func (s sighting) asRecorded() bool { return slices.Contains(s.row.Places(), s.document.Place) }

func (w *worker) sightings(ctx context.Context, index *cluster.Index, hits []source.Hit) ([]sighting, error) {
	locators := make([]mapping.Locator, len(hits))
	for i, hit := range hits {
		locators[i] = mapping.Locator{Index: index.Name, ID: hit.ID}
	}
	rows, err := w.store.Rows(ctx, locators)
	sightings := make([]sighting, len(rows))
	for i, row := range rows {
		sightings[i] = sighting{row: row, index: index, document: index.FromHit(hits[i])}
	}
	return sightings, err
}

// scanned is some pages of a partition. A store's cost for each record falls with the size of a batch.
type scanned struct {
	hits   []source.Hit
	alone  []*compare.Sides
	bytes  int
	cursor source.Cursor
	err    error
}

// eachSighting visits the rest of a partition, while the next batch is read.
func (w *worker) eachSighting(ctx context.Context, partition source.Partition, body string, visit func([]sighting) error) error {
	index, err := w.cluster.Index(ctx, w.part.Index)
	if err != nil {
		return err
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	batches, from := make(chan scanned), w.cursor.Hits
	reader.Go(func() {
		defer close(batches)
		w.readAhead(reading, source.Request{Indices: []string{index.Name}, Body: []byte(body)}, partition, from, batches)
	})
	for batch := range batches {
		if batch.err != nil {
			return batch.err
		}
		sightings, err := w.sightings(ctx, index, batch.hits)
		if err != nil {
			return err
		}
		for i, alone := range batch.alone {
			sightings[i].alone = alone
		}
		if err := visit(sightings); err != nil {
			return err
		}
		w.cursor.Hits = batch.cursor
		if err := w.advance(ctx, w.cursor.Key); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readAhead runs beside the worker, and touches nothing of it that changes.
func (w *worker) readAhead(ctx context.Context, request source.Request, partition source.Partition, from source.Cursor, batches chan<- scanned) {
	// In a first publish every document has to be parsed, so that can be done here too.
	plan, _ := w.plan.index(w.part.Index)
	parses := w.part.Stage == SweepIndex && w.request.Operation == Publish && plan.Shape != "" && plan.Known == 0
	var batch scanned
	send := func() bool {
		select {
		case batches <- batch:
			batch = scanned{}
			return true
		case <-ctx.Done():
			return false
		}
	}
	for page, err := range w.cluster.Reader.Pages(ctx, request, partition, from) {
		batch.hits, batch.cursor, batch.err = append(batch.hits, page.Hits...), page.Cursor, err
		for _, hit := range page.Hits {
			if batch.bytes += len(hit.Source); parses {
				batch.alone = append(batch.alone, parsedAlone(w.Shapes[plan.Shape], hit))
			}
		}
		full := len(batch.hits)+w.BatchSize > w.LargestBatch || batch.bytes >= fullBatchBytes
		if (full || err != nil) && !send() {
			return
		}
	}
	if len(batch.hits) > 0 {
		send()
	}
}

func parsedAlone(shape mapping.Shape, hit source.Hit) *compare.Sides {
	sides, err := compare.Parse(shape, hit.Source, nil)
	if err != nil {
		return nil // The worker will meet the same error.
	}
	return &sides
}
