package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
)

// part is what the flag -parts selects. Every trial has a first load.
type part string

const (
	loadPart    part = "load"
	quietPart   part = "quiet"
	idlePart    part = "idle"
	renamePart  part = "rename"
	steadyPart  part = "200"
	heavyPart   part = "1000"
	repairPart  part = "repair"
	capturePart part = "capture"
)

var allParts = []part{loadPart, quietPart, idlePart, renamePart, steadyPart, heavyPart, repairPart, capturePart}

func parseParts(list string) (parts []part, _ error) {
	if list == "" {
		return allParts, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(allParts, part(name)) {
			return nil, fmt.Errorf("there is no part %q, only %v", name, allParts)
		}
		parts = append(parts, part(name))
	}
	return parts, nil
}

// The works of the parts.
const (
	whenQuiet    = "one change when idle"
	whenIdle     = "idle"
	duringRename = "during a rename"
	steadyLoad   = "200 commits a second"
	heavyLoad    = "1000 commits a second"
	duringRepair = "during a repair"
	unthrottled  = "unthrottled"
)

var commitsASecond = map[string]int{steadyLoad: 200, heavyLoad: 1000}

var (
	medianLag      = quantity{"median lag, ms", 0}
	p99Lag         = quantity{"p99 lag, ms", 0}
	worstLag       = quantity{"worst lag, ms", 0}
	lagGrowth      = quantity{"growth of the median lag, ms", 0}
	probeCount     = quantity{"probes", 0}
	commitRate     = quantity{"commits a second", 0}
	bareCommitRate = quantity{"commits a second without capture", 0}
	secondsTaken   = quantity{"seconds", 1}
	coreShare      = quantity{"follower's % of a core", 2}
	requestsARow   = quantity{"requests for a row", 2}
	requestRate    = quantity{"requests in 10 s", 2}
	writeCount     = quantity{"writes", 0}
	refreshCount   = quantity{"forced refreshes", 0}
)

// slowsDown is longer than esthread polls quickly after a change.
const slowsDown = 2100 * time.Millisecond

// follow takes the parts that one process lives through.
func (t *trial) follow(ctx context.Context, f *follower) error {
	// The rename comes before the loads, which delete some of what it should reach.
	steps := []struct {
		part part
		run  func() error
	}{
		{quietPart, func() error { return t.changeSingleRows(ctx, f) }},
		{idlePart, func() error { return t.stayIdle(ctx, f) }},
		{renamePart, func() error { return t.lagDuringRename(ctx, f) }},
		{steadyPart, func() error { return t.followLoad(ctx, f, steadyLoad) }},
		{heavyPart, func() error { return t.followLoad(ctx, f, heavyLoad) }},
	}
	for _, step := range steps {
		if !t.wants(step.part) {
			continue
		}
		if err := f.await(task.CaughtUp); err != nil {
			return err
		}
		// Having fallen behind is a reading.
		if err := step.run(); err != nil && !errors.Is(err, errFellBehind) {
			return err
		}
	}
	return f.await(task.CaughtUp)
}

// observe notes the follower's CPU during a work, and gives its requests.
func (t *trial) observe(f *follower, work string, run func() error) (task.Requests, error) {
	before, err := f.ask(task.Order{Profile: t.profilePrefix(label{work + t.size, t.contender})})
	if err != nil {
		return task.Requests{}, err
	}
	began := time.Now()
	runErr := run()
	after, err := f.ask(task.Order{})
	if err != nil {
		return task.Requests{}, err
	}
	t.note(work, coreShare, 100*(after.CPU-before.CPU).Seconds()/time.Since(began).Seconds())
	if _, err := f.ask(task.Order{EndProfile: true}); err != nil {
		return task.Requests{}, err
	}
	return after.Requests.Since(before.Requests), runErr
}

func (t *trial) changeSingleRows(ctx context.Context, f *follower) error {
	earlier := t.probes
	requests, err := t.observe(f, whenQuiet, func() error {
		if err := t.lagWhenQuiet(ctx); err != nil {
			return err
		}
		return pause(ctx, time.Second) // For any request that comes after the write.
	})
	if err == nil && t.contender == ours {
		t.note(whenQuiet, requestsARow, float64(requests.All-requests.Stats)/float64(t.probes-earlier))
		t.note(whenQuiet, refreshCount, float64(requests.Refreshes))
	}
	return err
}

func (t *trial) lagWhenQuiet(ctx context.Context) error {
	rarely := pace{least: slowsDown, most: slowsDown + 200*time.Millisecond}
	if err := pause(ctx, slowsDown); err != nil {
		return err
	}
	_, err := t.noteLag(ctx, whenQuiet, rarely, func(ctx context.Context) error { return pause(ctx, t.loadTime) })
	return err
}

func (t *trial) stayIdle(ctx context.Context, f *follower) error {
	if t.contender != ours {
		return nil
	}
	if err := pause(ctx, slowsDown); err != nil {
		return err
	}
	span := t.loadTime * 3 / 2
	requests, err := t.observe(f, whenIdle, func() error { return pause(ctx, span) })
	t.note(whenIdle, requestRate, 10*float64(requests.All)/span.Seconds())
	t.note(whenIdle, writeCount, float64(requests.Writes))
	return err
}

func (t *trial) followLoad(ctx context.Context, f *follower, work string) error {
	requests, err := t.observe(f, work, func() error { return t.lagUnderLoad(ctx, work) })
	if err == nil && t.contender == ours {
		t.note(work, refreshCount, float64(requests.Refreshes))
	}
	return err
}

func (t *trial) lagUnderLoad(ctx context.Context, work string) error {
	var reached float64
	seen, err := t.noteLag(ctx, work, often, func(ctx context.Context) (err error) {
		reached, err = t.pgbench(ctx, commitsASecond[work], t.loadTime)
		return err
	})
	if err == nil {
		t.note(work, lagGrowth, seen.growth())
		t.note(work, commitRate, reached)
	}
	return err
}

func (t *trial) lagDuringRename(ctx context.Context, f *follower) error {
	return t.lagDuring(ctx, f, duringRename, func() error {
		if _, err := t.db.ExecContext(ctx, shop.Rename); err != nil {
			return err
		}
		return f.await(task.CaughtUp)
	})
}

func (t *trial) lagDuringRepair(ctx context.Context, f *follower) error {
	return t.lagDuring(ctx, f, duringRepair, func() error { return f.await(task.Repaired) })
}

func (t *trial) lagDuring(ctx context.Context, f *follower, work string, run func() error) error {
	_, err := t.observe(f, work, func() error {
		var took time.Duration
		_, err := t.noteLag(ctx, work, often, func(context.Context) error {
			began := time.Now()
			err := run()
			took = time.Since(began)
			return err
		})
		t.note(work, secondsTaken, took.Seconds())
		return err
	})
	return err
}

// noteLag probes for as long as meanwhile runs.
func (t *trial) noteLag(ctx context.Context, work string, p pace, meanwhile func(context.Context) error) (lags, error) {
	patience := time.Minute
	if t.contender == pgsync {
		patience = 10 * time.Second
	}
	seen, err := t.prober(patience).during(ctx, p, meanwhile)
	switch {
	case errors.Is(err, errFellBehind):
		seen = lags{fellBehind}
	case err != nil:
		return nil, err
	default:
		t.note(work, probeCount, float64(len(seen)))
	}
	t.note(work, medianLag, seen.percentile(50))
	t.note(work, p99Lag, seen.percentile(99))
	t.note(work, worstLag, seen.percentile(100))
	return seen, err
}

func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return nil
	}
}
