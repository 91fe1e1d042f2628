//go:build unix

package faulttest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// tidyingLimit is how long a call may outlast its context: its own limits on tidying up, and room for a slow machine.
const tidyingLimit = 20 * time.Second

// labelled calls a function, and returns a way to list the goroutines that it started and that still run.
func labelled(ctx context.Context, call func(context.Context)) (leftBehind func() string) {
	label := rand.Text()
	pprof.Do(ctx, pprof.Labels("call", label), call)
	return func() (stacks string) {
		var profile strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, label) {
				stacks += stack + "\n\n"
			}
		}
		return stacks
	}
}

// watch requires that a call returns, soon after its context at the latest, and leaves no goroutine.
func watch(ctx context.Context, t *testing.T, call func(context.Context)) {
	t.Helper()
	returned := make(chan func() string, 1)
	go func() { returned <- labelled(ctx, call) }()
	var leftBehind func() string
	select {
	case leftBehind = <-returned:
	case <-time.After(5 * patience):
		t.Fatal("the call hangs")
	case <-ctx.Done():
		ended := time.Now()
		select {
		case leftBehind = <-returned:
			noteOverrun(time.Since(ended))
		case <-time.After(tidyingLimit):
			t.Fatal("the call hangs past its context")
		}
	}
	for start := time.Now(); leftBehind() != ""; time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > tidyingLimit {
			t.Fatalf("the call left goroutines:\n%s", leftBehind())
		}
	}
}

func TestALeakedGoroutineIsSeen(t *testing.T) {
	t.Parallel()
	leftBehind := labelled(t.Context(), func(ctx context.Context) { go func() { <-ctx.Done() }() })
	require.Contains(t, leftBehind(), "TestALeakedGoroutineIsSeen")
}

// attempt runs an operation that something disturbs. It may fail, but if it claims success, its work must be done.
// The stepper may be nil.
func (w *world) attempt(ctx context.Context, op operation, config adapter.Config, step stepper) (report adapter.Report, err error) {
	w.t.Helper()
	if step == nil {
		step = func(string) {}
	}
	watch(ctx, w.t, func(ctx context.Context) {
		report, err = w.runInSteps(ctx, op, config, step)
		if client, ok := config.Transport.(*connect.Client); ok {
			client.Close()
		}
	})
	if err == nil {
		// Where only a control entry was refused, the data is written, and a warning leaves the entry to the next run.
		if strings.Contains(fmt.Sprint(report.Warnings), "its control entry") {
			w.requireAfter(op, "control")
		} else {
			w.requireAfter(op)
		}
		return report, nil
	}
	require.Contains(w.t, []adapter.State{adapter.Failed, adapter.Partial, adapter.Canceled}, report.State)
	require.Equal(w.t, err.Error(), report.Error)
	return report, err
}

// at is a stepper that calls do at one step.
func at(step int, do func()) stepper {
	var (
		mu    sync.Mutex
		steps int
	)
	return func(string) {
		mu.Lock()
		defer mu.Unlock()
		if steps++; steps == step {
			do()
		}
	}
}

// rerun runs an operation undisturbed, as soon as an earlier run's lease allows.
func (w *world) rerun(op operation) adapter.Report {
	w.t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		report, err := run(w.t.Context(), op, w.config(w.server), w.options())
		if !errors.Is(err, eserr.ErrBusy) || time.Since(start) > patience {
			require.NoError(w.t, err, "the rerun")
			return report
		}
	}
}

// converges requires that one rerun ends where an undisturbed run would have, and leaves nothing to do.
func (w *world) converges(op operation) {
	w.t.Helper()
	w.rerun(op)
	w.requireAfter(op)
	report := w.rerun(op)
	require.Zero(w.t, writes(report), "a further run found work: %+v", report)
}

func writes(r adapter.Report) int64 {
	return r.Created + r.Updated + r.Deleted + r.Links.Created + r.Links.Updated + r.Links.Deleted
}

// baseline is what an operation does when nothing disturbs it.
type baseline struct {
	steps []string
	// requests holds the kind of each request, in order.
	requests []string
	report   adapter.Report
}

var baselines sync.Map

// undisturbed runs an operation once for all tests, and checks its result.
func undisturbed(t *testing.T, s setting, op operation) baseline {
	t.Helper()
	type entry struct {
		once sync.Once
		baseline
	}
	stored, _ := baselines.LoadOrStore(fmt.Sprint(op, s.first), new(entry))
	known, _ := stored.(*entry)
	known.once.Do(func() {
		var steps []string
		w := newWorld(t, setting{first: s.first})
		proxy := faultproxy.Start(t, w.server.URL(), nil)
		report, err := w.attempt(t.Context(), op, w.config(proxy), func(step string) { steps = append(steps, step) })
		require.NoError(t, err)
		known.steps, known.report = steps, report
		for _, request := range proxy.Requests() {
			known.requests = append(known.requests, kindOf(request))
		}
	})
	require.NotEmpty(t, known.requests, "the undisturbed %s failed", op)
	return known.baseline
}

// requireSameCounts requires that faults which were overcome left no trace, such as a false conflict.
func (b baseline) requireSameCounts(t *testing.T, report adapter.Report) {
	t.Helper()
	require.Equal(t, b.report.Counts, report.Counts)
	require.Equal(t, b.report.Links, report.Links)
}

// spread picks count numbers from 1 to last, evenly.
func spread(count, last int) []int {
	picked := make([]int, count)
	for i := range picked {
		picked[i] = 1 + (2*i+1)*last/(2*count)
	}
	return picked
}

// scaled is the size of a sample, or of the full set.
func scaled[T any](sample, full T) T {
	if fullSet {
		return full
	}
	return sample
}

// atSteps runs a test in a new world for each of some steps of each operation.
func atSteps(t *testing.T, s setting, ops []operation, each int, test func(w *world, op operation, step int)) {
	t.Helper()
	for _, op := range ops {
		t.Run(fmt.Sprint(op, " on ", s), func(t *testing.T) {
			t.Parallel()
			s := s.inSeries(t)
			for _, step := range spread(each, len(undisturbed(t, s, op).steps)-1) {
				t.Run(fmt.Sprint("step ", step), func(t *testing.T) { test(newWorld(t, s), op, step) })
			}
		})
	}
}
