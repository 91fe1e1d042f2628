package pipeline

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// laneCount is how many batches of a sweep may be under way at once, so that the server, the store and
// the comparing keep each other busy.
const laneCount = 3

// job is a batch that can be dealt with beside any other that has none of its documents.
type job struct {
	documents []mapping.Locator
	work      func(*step.Step) error
}

// landing is how a lane's job has ended.
type landing struct {
	lane     *step.Step
	err      error
	panicked any
}

var errLaneExited = errors.New("a call to the host ended its goroutine")

// lanes runs jobs side by side. Each lane has a mark and tallies of its own, and so goes through the crash
// protocol alone. Jobs end in any order, so the part's cursor stays where it is.
type lanes struct {
	*part
	idle []*step.Step
	// flying has the documents of each lane that is at work.
	flying   map[*step.Step]map[mapping.Locator]bool
	landings chan landing
}

// mayReorder reports whether a sweep may take its records out of order, and several batches at once. It
// may not where a journal has to count each commit.
func (p *part) mayReorder() bool { return p.s.Config.SideBySide && !p.s.Resumable() }

// eachInLanes is [each] for pages that are independent. While records may be large, it takes one at a time.
func eachInLanes[T any](
	ctx context.Context, p *part, pages discover.Stream[T], prepare func([]T) (job, error),
) (err error) {
	l := &lanes{part: p, flying: map[*step.Step]map[mapping.Locator]bool{}, landings: make(chan landing, laneCount)}
	defer func() { err = l.windDown(err) }()
	for page, err := range pages {
		if err != nil {
			return err
		}
		next, err := prepare(page.Keys)
		if err != nil {
			return err
		}
		if p.mayReorder() && page.Small && !page.Final {
			err = l.launch(ctx, next)
		} else {
			err = l.runAlone(ctx, next, page.Next, page.Final)
		}
		if err == nil {
			err = p.pause(ctx, func(ids ...string) error { return l.landWith(ctx, lists.Set(ids)) })
		}
		if err != nil {
			return err
		}
	}
	return l.landAll(ctx)
}

func (l *lanes) runAlone(ctx context.Context, j job, next plan.Cursor, final bool) error {
	if err := l.landAll(ctx); err != nil {
		return err
	}
	if err := j.work(l.s); err != nil {
		return err
	}
	return l.advance(ctx, next, final)
}

// launch first hears of the jobs that have ended, so that none begins after one has failed.
func (l *lanes) launch(ctx context.Context, j job) error {
	for len(l.landings) > 0 || len(l.flying) == laneCount || l.overlaps(j) {
		if err := l.landOne(ctx); err != nil {
			return err
		}
	}
	if len(l.idle) == 0 {
		lane, err := l.s.Lane(ctx, len(l.flying)+1, laneCount)
		if err != nil {
			return err
		}
		l.idle = append(l.idle, lane)
	}
	lane := l.idle[0]
	l.idle, l.flying[lane] = l.idle[1:], lists.Set(j.documents)
	go func() {
		end := landing{lane: lane, err: errLaneExited}
		defer func() {
			// A host's panic belongs on the goroutine of its call, where it can recover. The stack stays behind.
			end.panicked = recover()
			if end.panicked != nil {
				lane.Config.Logger.ErrorContext(ctx, "a batch has panicked", "stack", string(debug.Stack()))
			}
			l.landings <- end
		}()
		end.err = j.work(lane)
	}()
	return nil
}

func (l *lanes) overlaps(j job) bool {
	for _, documents := range l.flying {
		if slices.ContainsFunc(j.documents, func(document mapping.Locator) bool { return documents[document] }) {
			return true
		}
	}
	return false
}

func (l *lanes) landOne(ctx context.Context) error {
	if err := l.await(); err != nil {
		return err
	}
	return l.advance(ctx, l.cursor, false)
}

func (l *lanes) await() error {
	end := <-l.landings
	delete(l.flying, end.lane)
	l.idle = append(l.idle, end.lane)
	if end.panicked != nil {
		_ = l.windDown(nil) // The panic says more.
		panic(end.panicked)
	}
	return end.err
}

func (l *lanes) landAll(ctx context.Context) error {
	for len(l.flying) > 0 {
		if err := l.landOne(ctx); err != nil {
			return err
		}
	}
	return nil
}

// landWith is a [Land]. It hears of the jobs that have ended first, so that nothing goes on after one has failed.
func (l *lanes) landWith(ctx context.Context, ids map[string]bool) error {
	inTheWay := func() bool {
		for _, documents := range l.flying {
			for document := range documents {
				if len(ids) == 0 || ids[document.ID] {
					return true
				}
			}
		}
		return false
	}
	for len(l.landings) > 0 || inTheWay() {
		if err := l.landOne(ctx); err != nil {
			return err
		}
	}
	return nil
}

// windDown lets the jobs that are under way finish, since cutting one off would leave its mark. It adds to
// the error that ended the sweep those of theirs that say something else.
func (l *lanes) windDown(err error) error {
	for len(l.flying) > 0 {
		further := l.await()
		if further != nil && (err == nil || !strings.Contains(err.Error(), further.Error())) {
			err = errors.Join(err, further)
		}
	}
	return err
}
