package engine

import (
	"cmp"

	"github.com/esthread/esthread/internal/es/hits"
)

// pace bounds in bytes the batches that begin as a number of keys. The first is small, and what each
// one loads sizes the next.
type pace struct {
	most, next int
	loaded     int
}

// size is how many keys the next batch may have.
func (p *pace) size() int { return min(cmp.Or(p.next, hits.FirstSize), p.most) }

// weigh counts a document or an item's properties that the batch holds.
func (p *pace) weigh(text []byte) { p.loaded += len(text) }

// done ends a batch of so many keys.
func (p *pace) done(count int) {
	p.next, p.loaded = hits.NextSize(p.size(), count, p.loaded), 0
}
