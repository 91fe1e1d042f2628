package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
)

const (
	glanceEvery = 11 * time.Second
	// mostUnread bounds the own writes that the next run has to read back, as after a takeover.
	mostUnread = 100_000
	// blindCheckEvery is the time between runs for a user who may not count an index's writes.
	blindCheckEvery = 10 * time.Minute
)

// watch notices when anyone but the follower writes to a mirror's indices, or replaces one.
type watch struct {
	// counts is of the checkpoint, and own the number of the follower's writes since.
	counts side.WriteCounts
	own    int64
	blind  bool
	last   time.Time
}

func newWatch(checkpoint ledger.Checkpoint) (watch, error) {
	w := watch{counts: side.WriteCounts{}, last: time.Now()}
	for _, index := range checkpoint.Indices {
		counts, err := side.WriteCountsAt(index)
		if err != nil {
			return w, err
		}
		maps.Copy(w.counts, counts)
		w.blind = w.blind || index.Unavailable() != ""
	}
	return w, nil
}

// glance has a run look at the indices if their writes are not just the follower's own.
func (s *shift) glance(ctx context.Context) error {
	w, cluster := &s.watch, s.session.Sides().Cluster
	if time.Since(w.last) < glanceEvery {
		return nil
	}
	w.last, w.own = time.Now(), w.own+lists.SumOfValues(cluster.TakeWrites())
	if w.blind {
		s.runBy(time.Now().Add(blindCheckEvery))
		return nil
	}
	var names []string
	for _, planned := range s.plan.Indices {
		index, err := cluster.Index(ctx, planned.Called())
		if err != nil {
			return err
		}
		if !index.Missing() {
			names = append(names, index.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	now, err := cluster.CountWrites(ctx, names)
	if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
		return err
	}
	same := slices.Equal(lists.SortedKeys(now), lists.SortedKeys(w.counts))
	if !same || lists.SumOfValues(now) != lists.SumOfValues(w.counts)+w.own || w.own > mostUnread {
		s.runBy(time.Now())
	}
	return nil
}
