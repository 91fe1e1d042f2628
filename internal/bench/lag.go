package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

var errFellBehind = errors.New("the follower fell behind")

// fellBehind is the lag of a follower that was given up on.
var fellBehind = math.Inf(1)

// lags are milliseconds, in the order of their commits.
type lags []float64

// percentile is by the nearest rank, so that p99 of under a hundred is the worst.
func (l lags) percentile(percent int) float64 {
	return slices.Sorted(slices.Values(l))[(len(l)*percent+99)/100-1]
}

// growth sets the last third against the first.
func (l lags) growth() float64 {
	third := max(len(l)/3, 1)
	return l[len(l)-third:].percentile(50) - l[:third].percentile(50)
}

// pace bounds the gaps between probes. They are random, so as not to fall in step with a poll.
type pace struct{ least, most time.Duration }

var often = pace{10 * time.Millisecond, 90 * time.Millisecond}

// A probe is looked for after a tenth of its age, and no sooner than this. Its lag reads high by as much at most.
const finestLook = 4 * time.Millisecond

// probe is a change that has been committed.
type probe struct {
	number    int
	committed time.Time
}

// prober commits by the clock and never waits for the follower, so a stall shows in as many probes as it should.
type prober struct {
	commit func(context.Context) (number int, err error)
	// shown says which of some probes the index has.
	shown    func(context.Context, []probe) ([]bool, error)
	patience time.Duration
}

// during gives the lag of every probe that was committed while meanwhile ran, and of one at least.
func (p prober) during(ctx context.Context, gaps pace, meanwhile func(context.Context) error) (seen lags, _ error) {
	group, ctx := errgroup.WithContext(ctx)
	over, committed := make(chan struct{}), make(chan probe, 1<<12)
	group.Go(func() error {
		defer close(over)
		return meanwhile(ctx)
	})
	group.Go(func() error {
		defer close(committed)
		for {
			number, err := p.commit(ctx)
			if err != nil {
				return err
			}
			committed <- probe{number, time.Now()}
			select {
			case <-over:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(gaps.least + rand.N(gaps.most-gaps.least)):
			}
		}
	})
	group.Go(func() (err error) {
		seen, err = p.watch(ctx, committed)
		return err
	})
	err := group.Wait()
	return seen, err
}

// watch gives each probe's lag. One request looks for all that are due.
func (p prober) watch(ctx context.Context, committed <-chan probe) (lags, error) {
	type awaited struct {
		probe
		place int
		due   time.Time
	}
	var seen lags
	var waiting []awaited
	for committed != nil || len(waiting) > 0 {
		slices.SortFunc(waiting, func(a, b awaited) int { return a.due.Compare(b.due) })
		var look <-chan time.Time
		if len(waiting) > 0 {
			look = time.After(time.Until(waiting[0].due))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case next, more := <-committed:
			if more {
				waiting, seen = append(waiting, awaited{next, len(seen), next.committed.Add(finestLook)}), append(seen, 0)
			} else {
				committed = nil
			}
			continue
		case <-look:
		}
		var due []probe
		for soon := time.Now().Add(finestLook / 2); len(due) < len(waiting) && waiting[len(due)].due.Before(soon); {
			due = append(due, waiting[len(due)].probe)
		}
		shown, err := p.shown(ctx, due)
		if err != nil {
			return nil, err
		}
		now, asked := time.Now(), waiting[:len(due)]
		waiting = waiting[len(due):]
		for i, one := range asked {
			switch age := now.Sub(one.committed); {
			case shown[i]:
				seen[one.place] = age.Seconds() * 1000
			case age > p.patience:
				return nil, errFellBehind
			default:
				one.due = now.Add(max(finestLook, age/10))
				waiting = append(waiting, one)
			}
		}
	}
	return seen, nil
}
