package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
)

// The works between two indices.
const (
	firstCopy   = "first copy"
	copyUpdated = "copy, 1% updated"
	copyDeleted = "copy, 1% deleted"
	diffing     = "diff"
	readingBoth = "read both"
	swapping    = "copy and swap, 200 writes a second"
)

var blockedFor = quantity{"seconds of refused writes", 2}

func (b *bench) copy(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	return inTurn(b, []string{ours, elasticdump, reindex}, func(contender string) error {
		if contender == ours {
			return b.copyAndChange(ctx, c)
		}
		return b.measure(label{firstCopy, contender}, func(t task.Task) (task.Usage, error) { return b.copyWith(ctx, contender, c, t) })
	})
}

// copyWith gives a peer an index with the source's definition, which esthread has to make itself.
func (b *bench) copyWith(ctx context.Context, contender string, c *corpus, t task.Task) (usage task.Usage, err error) {
	err = b.inScratch(ctx,
		func() error { return b.createLike(ctx, c.index, t.Index) },
		func() (err error) {
			if contender == elasticdump {
				usage, err = b.elasticdump(ctx, t.URL+"/"+c.index, t.URL+"/"+t.Index,
					`--searchBody={"sort":["_doc"],"_source":true}`, "--concurrency="+strconv.Itoa(task.Workers))
				return err
			}
			began := time.Now()
			err = b.server.do(ctx, http.MethodPost, "/_reindex?refresh&slices=auto",
				fmt.Sprintf(`{"source":{"index":%q},"dest":{"index":%q}}`, c.index, t.Index))
			usage.Wall = time.Since(began)
			return err
		},
		func() error { return b.server.expectCount(ctx, t.Index, c.size) })
	return usage, err
}

func (b *bench) createLike(ctx context.Context, model, index string) error {
	described, err := call[json.RawMessage](ctx, b.server, http.MethodGet, "/"+model, "")
	if err != nil {
		return err
	}
	body, err := mapping.ParseSchema(described)
	if err != nil {
		return err
	}
	return b.server.do(ctx, http.MethodPut, "/"+index, string(body))
}

func (b *bench) copyAndChange(ctx context.Context, c *corpus) error {
	var none adapter.Counts
	percent, index := int64(c.size/100), b.scratchIndex()
	return b.inScratch(ctx,
		func() error { return b.clone(ctx, c) },
		b.copyAndDiff(ctx, c, ""),
		func() error { return b.readBoth(ctx, c) },
		func() error { return b.apply(ctx, sink.Index, index, c.percent(0)) },
		b.operate(ctx, copyUpdated, "copy", adapter.Counts{Updated: percent}, none),
		func() error { return b.apply(ctx, sink.Delete, index, c.percent(50)) },
		b.operate(ctx, copyDeleted, "copy", adapter.Counts{Deleted: percent}, none),
		func() error { return b.swapUnderWrites(ctx, c) })
}

func (b *bench) copyAndDiff(ctx context.Context, c *corpus, scale string) func() error {
	return func() error {
		var none adapter.Counts
		if err := b.operate(ctx, firstCopy+scale, "copy", adapter.Counts{Created: int64(c.size)}, none)(); err != nil {
			return err
		}
		return b.operate(ctx, diffing+scale, "diff", adapter.Counts{InSync: int64(c.size)}, none)()
	}
}

func (b *bench) readBoth(ctx context.Context, c *corpus) error {
	return b.measure(label{readingBoth, ours}, func(t task.Task) (both task.Usage, _ error) {
		for _, index := range []string{t.Index, t.CopyIndex()} {
			each := *c
			each.index = index
			usage, err := b.readWith(ctx, ours, &each, t)
			if err != nil {
				return both, err
			}
			both = task.Usage{Wall: both.Wall + usage.Wall, CPU: both.CPU + usage.CPU, PeakBytes: max(both.PeakBytes, usage.PeakBytes)}
		}
		return both, nil
	})
}

// swapUnderWrites notes for how long writes are refused, and checks that each of the others is in the new index.
func (b *bench) swapUnderWrites(ctx context.Context, c *corpus) error {
	return b.measure(label{swapping, ours}, func(t task.Task) (usage task.Usage, _ error) {
		if err := b.server.do(ctx, http.MethodPut, "/"+t.Index+"/_alias/"+t.Alias(), ""); err != nil {
			return usage, err
		}
		w := aliasWriter{server: b.server, alias: t.Alias()}
		writing, stop := context.WithCancel(ctx)
		defer stop()
		var group errgroup.Group
		group.Go(func() error {
			return w.run(ctx, writing.Done(), slices.Collect(c.percent(25)), slices.Collect(c.percent(75)))
		})
		t.Name = "swap"
		usage, _, err := perform[adapter.Report](ctx, b, "operate", t)
		err = errors.Join(err, pause(ctx, 200*time.Millisecond))
		stop()
		if err := errors.Join(err, group.Wait()); err != nil {
			return usage, err
		}
		if b.round > 0 {
			b.readings = append(b.readings, observation{label{swapping, ours}, blockedFor, w.longestGap.Seconds()})
		}
		return usage, w.check(ctx, t.CopyIndex())
	})
}

// aliasWriter sends ten writes every 50 ms, of which one is a delete.
type aliasWriter struct {
	server server
	alias  string
	// acknowledged has each document's last n, or -1 for a delete.
	acknowledged map[string]int
	// longestGap is the longest time from one acknowledged write to the next.
	longestGap time.Duration
}

func (w *aliasWriter) run(ctx context.Context, stop <-chan struct{}, updated, deleted []document) error {
	const batch = 10
	w.acknowledged = map[string]int{}
	ticker, last := time.NewTicker(50*time.Millisecond), time.Now()
	defer ticker.Stop()
	for n := 0; ; n += batch {
		select {
		case <-stop:
			return nil
		case <-ticker.C:
		}
		ids := []string{deleted[n/batch%len(deleted)].id}
		body := fmt.Sprintf(`{"delete":{"_id":%q}}`+"\n", ids[0])
		for i := 1; i < batch; i++ {
			ids = append(ids, updated[(n+i)%len(updated)].id)
			body += fmt.Sprintf(`{"index":{"_id":%q}}`+"\n"+`{"written":%d}`+"\n", ids[i], n+i)
		}
		reply, err := call[struct {
			Items []map[string]struct{ Error json.RawMessage }
		}](ctx, w.server, http.MethodPost, "/"+w.alias+"/_bulk", body)
		if err != nil {
			return err
		}
		for i, item := range reply.Items {
			if item["index"].Error != nil || item["delete"].Error != nil {
				continue
			}
			if w.acknowledged[ids[i]] = n + i; i == 0 {
				w.acknowledged[ids[i]] = -1
			}
			w.longestGap, last = max(w.longestGap, time.Since(last)), time.Now()
		}
	}
}

func (w *aliasWriter) check(ctx context.Context, index string) error {
	ids, _ := json.Marshal(slices.Collect(maps.Keys(w.acknowledged)))
	reply, err := call[struct {
		Docs []struct {
			ID     string                 `json:"_id"`
			Source *struct{ Written int } `json:"_source"`
		}
	}](ctx, w.server, http.MethodPost, "/"+index+"/_mget", fmt.Sprintf(`{"ids":%s}`, ids))
	for _, found := range reply.Docs {
		written := -1
		if found.Source != nil {
			written = found.Source.Written
		}
		err = errors.Join(err, expect("the last write to "+found.ID, written, w.acknowledged[found.ID]))
	}
	return err
}

// copyScale shows whether the memory of a copy and a diff grows with the index.
func (b *bench) copyScale(ctx context.Context, documents int) error {
	if b.round == 0 {
		return nil
	}
	c, err := b.indexedCorpus(ctx, 10*documents)
	if err != nil {
		return err
	}
	return b.inScratch(ctx, func() error { return b.clone(ctx, c) }, b.copyAndDiff(ctx, c, atTenTimes))
}
