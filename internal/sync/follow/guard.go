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
type guard struct{ indices map[string]*peaks }

type peaks struct {
	// recent is the largest size since began, and earlier that of the window before.
	recent, earlier int64
	began           time.Time
	// lastHeld is zero unless a burst is being held.
	lastHeld time.Time
}

func newGuard() *guard { return &guard{indices: map[string]*peaks{}} }

func (g *guard) peak(index string, known int64) int64 {
	p, now := g.indices[index], time.Now()
	switch {
	case p == nil, !p.lastHeld.IsZero() && now.Sub(p.lastHeld) > burstGap, now.Sub(p.began) > 2*guardWindow:
		p = &peaks{began: now}
		g.indices[index] = p
	case !p.lastHeld.IsZero():
		p.began = now
	case now.Sub(p.began) > guardWindow:
		p.earlier, p.recent, p.began = p.recent, 0, now
	}
	p.recent = max(p.recent, known)
	return max(p.recent, p.earlier)
}

func (g *guard) tripped(index string) {
	if p := g.indices[index]; p != nil {
		p.lastHeld = time.Now()
	}
}

// Held counts the held deletes of each index that has some.
func Held(tallies ledger.Tallies) map[string]int64 {
	held := tallies.ByIndex(ledger.Held)
	maps.DeleteFunc(held, func(_ string, count int64) bool { return count <= 0 })
	return held
}
