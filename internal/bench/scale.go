package main

import (
	"context"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/bench/task"
)

// The sizes of the scale suite, which end the names of its works.
const (
	atUsualSize = ", scale 1"
	atTenTimes  = ", scale 10"
)

// scale repeats the main works with ten times the documents and links. Every tenth document has a link.
func (b *bench) scale(ctx context.Context, documents int) error {
	return inTurn(b, []string{atUsualSize, atTenTimes}, func(scale string) error {
		switch {
		case scale == atUsualSize:
			return b.atScale(ctx, scale, documents)
		case b.round == 0:
			return nil
		}
		return b.atScale(ctx, scale, 10*documents)
	})
}

func (b *bench) atScale(ctx context.Context, scale string, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	if err := b.measure(label{reading + scale, ours}, func(t task.Task) (task.Usage, error) { return b.readWith(ctx, ours, c, t) }); err != nil {
		return err
	}
	if err := b.measure(label{writing + scale, ours}, func(t task.Task) (task.Usage, error) { return b.fillIndex(ctx, ours, c, t) }); err != nil {
		return err
	}
	links := documents / 10
	err = b.inScratch(ctx,
		func() error { return b.clone(ctx, c) },
		func() error { return b.relate(ctx, c, links) },
		b.operate(ctx, firstPublish+scale, "publish", adapter.Counts{Created: int64(documents)}, adapter.Counts{Created: int64(links)}),
		b.operate(ctx, verifying+scale, "verify", adapter.Counts{InSync: int64(documents)}, adapter.Counts{InSync: int64(links)}))
	if err != nil {
		return err
	}
	return b.inScratch(ctx,
		func() error { return b.putItems(ctx, c.all()) },
		func() error { return b.putLinks(ctx, c, links) },
		b.refreshFirst(ctx, firstRefresh+scale, c, links))
}
