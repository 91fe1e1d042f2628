package follow

import (
	"maps"
	"time"

	"github.com/esthread/esthread/internal/sync/ledger"
)

const (
	// guardWindow is how long the delete guard remembers an index's size, and at most twice that.
	guardWindow = 5 * time.Minute
	// burstGap is the time with no held delete after which a burst has ended.
	burstGap = 3 * time.Second
)

// guard remembers how large each index was of late, so that deletes add up from one round to the next.
type guard struct {
	indices map[string]*peaks
	// held is the number of each index's held deletes when it was last told.
	held map[string]int64
	// most is the largest such number of the present hold, and undone when it last fell below half of that.
	most   map[string]int64
	undone map[string]time.Time
}

type peaks struct {
	// recent is the largest size since began, earlier that of the window before, and last the latest size.
	recent, earlier, last int64
	began                 time.Time
	// burstEnds is zero unless a burst is being held.
	burstEnds time.Time
	// resumed says that others have had the lease since the latest size.
	resumed bool
}

func newGuard() *guard {
	return &guard{indices: map[string]*peaks{}, most: map[string]int64{}, undone: map[string]time.Time{}}
}

func (g *guard) resume(held map[string]int64) {
	g.held = held
	for _, p := range g.indices {
		p.resumed = true
	}
}

func (g *guard) peak(index string, known int64) int64 {
	p, now := g.indices[index], time.Now()
	switch {
	case p == nil, p.outdated(now, known):
		p = &peaks{began: now}
		g.indices[index] = p
	case !p.burstEnds.IsZero():
		p.began = now
	case now.Sub(p.began) > guardWindow:
		p.earlier, p.recent, p.began = p.recent, 0, now
	}
	p.recent, p.last, p.resumed = max(p.recent, known), known, false
	return max(p.recent, p.earlier)
}

// outdated takes in deletes that another run has made, since that was their judge.
func (p *peaks) outdated(now time.Time, known int64) bool {
	burstHasEnded := !p.burstEnds.IsZero() && now.After(p.burstEnds)
	return burstHasEnded || now.Sub(p.began) > 2*guardWindow || p.resumed && known < p.last
}

// note takes the numbers of held deletes. Where one has grown, the burst lasts a gap longer.
func (g *guard) note(held map[string]int64, gap time.Duration) {
	for index, p := range g.indices {
		if held[index] > g.held[index] {
			p.burstEnds = time.Now().Add(gap)
		}
		g.most[index] = max(g.most[index], g.held[index], held[index])
		switch {
		case held[index] == 0:
			delete(g.most, index)
			delete(g.undone, index)
		case held[index] < g.held[index] && 2*held[index] < g.most[index]:
			g.undone[index] = time.Now()
		}
	}
	g.held = held
}

// review gives, once, an index in which most held items have come back, and no more are coming. That is
// a table that was emptied and filled again, and the rest were really deleted.
func (g *guard) review() (index string) {
	for index, last := range g.undone {
		if time.Since(last) > burstGap {
			delete(g.undone, index)
			return index
		}
	}
	return ""
}

// Held counts the held deletes of each index that has some.
func Held(tallies ledger.Tallies) map[string]int64 {
	held := tallies.ByIndex(ledger.Held)
	maps.DeleteFunc(held, func(_ string, count int64) bool { return count <= 0 })
	return held
}
