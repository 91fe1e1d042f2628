package pipeline

import (
	"context"
	"slices"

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

// flight is a job under way.
type flight struct {
	lane      *step.Step
	documents map[mapping.Locator]bool
	next      plan.Cursor
	// err and panicked are set before done is closed.
	done     chan struct{}
	err      error
	panicked any
}

// lanes runs jobs side by side. Each lane has a mark and tallies of its own, and so goes through the crash
// protocol alone. Jobs are finished in the order of their pages, so the cursor passes only what is committed.
type lanes struct {
	*part
	idle   []*step.Step
	flying []*flight
	opened int
}

// mayReorder reports whether a sweep may take its records out of order, and several batches at once. It
// may not where the host has bounded what is held, or where a journal has to count each commit.
func (p *part) mayReorder() bool {
	return p.s.Config.LargestBatch > p.s.Config.BatchSize && p.options.Journal == nil
}

// eachInLanes is [each] for pages that are independent. While records may be large, it takes one at a time.
func eachInLanes[T any](ctx context.Context, p *part, pages discover.Stream[T], prepare func([]T) (job, error)) error {
	l := &lanes{part: p}
	defer l.abandon()
	err := func() error {
		for page, err := range pages {
			if err != nil {
				return err
			}
			next, err := prepare(page.Keys)
			if err != nil {
				return err
			}
			if p.mayReorder() && page.Full && !page.Final {
				err = l.launch(ctx, next, page.Next)
			} else {
				err = l.runAlone(ctx, next, page.Next, page.Final)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}()
	if err != nil {
		return err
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

func (l *lanes) launch(ctx context.Context, j job, next plan.Cursor) error {
	for len(l.flying) == laneCount || l.overlaps(j) {
		if err := l.landOldest(ctx); err != nil {
			return err
		}
	}
	if len(l.idle) == 0 {
		l.opened++
		lane, err := l.s.Lane(ctx, l.opened)
		if err != nil {
			return err
		}
		l.idle = append(l.idle, lane)
	}
	f := &flight{lane: l.idle[0], documents: lists.Set(j.documents), next: next, done: make(chan struct{})}
	l.idle, l.flying = l.idle[1:], append(l.flying, f)
	go func() {
		defer close(f.done)
		// A host's panic belongs on the goroutine of its call, where it can recover.
		defer func() { f.panicked = recover() }()
		f.err = j.work(f.lane)
	}()
	return nil
}

func (l *lanes) overlaps(j job) bool {
	return slices.ContainsFunc(l.flying, func(f *flight) bool {
		return slices.ContainsFunc(j.documents, func(document mapping.Locator) bool { return f.documents[document] })
	})
}

func (l *lanes) landOldest(ctx context.Context) error {
	f := l.awaitOldest()
	if f.err != nil {
		return f.err
	}
	l.idle = append(l.idle, f.lane)
	return l.advance(ctx, f.next, false)
}

func (l *lanes) awaitOldest() *flight {
	f := l.flying[0]
	l.flying = l.flying[1:]
	<-f.done
	if f.panicked != nil {
		l.abandon()
		panic(f.panicked)
	}
	return f
}

func (l *lanes) landAll(ctx context.Context) error {
	for len(l.flying) > 0 {
		if err := l.landOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// abandon lets the jobs that are under way finish, since cutting one off would leave its mark.
func (l *lanes) abandon() {
	for len(l.flying) > 0 {
		l.awaitOldest()
	}
}
