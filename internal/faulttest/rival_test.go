//go:build unix

package faulttest

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

const longLease = 30 * time.Second

var databases = []setting{{}, {postgres: true}}

func TestOfRunsThatStartTogetherOneProceeds(t *testing.T) {
	t.Parallel()
	for _, s := range scaled(databases[:1], databases) {
		atSteps(t, s, scaled([]operation{publish}, writingOperations), 1, func(w *world, op operation, step int) {
			var rivals, holders []*child
			for range 3 {
				rivals = append(rivals, w.launch(job{Operation: op, Lease: longLease, HoldAt: step}))
			}
			for _, c := range rivals {
				if first := c.next(); first.Step != "" {
					holders = append(holders, c)
				} else {
					require.True(w.t, first.Busy, first.Report.Error)
				}
			}
			require.Len(w.t, holders, 1)

			halfway := w.observe()
			for _, other := range writingOperations {
				_, err := w.attempt(w.t.Context(), other, w.config(w.server), nil)
				require.ErrorIs(w.t, err, eserr.ErrBusy)
			}
			w.rerun(verifyAll)
			w.requireState(halfway)

			last := holders[0].finish()
			require.Empty(w.t, last.Report.Error)
			undisturbed(w.t, s, op).requireSameCounts(w.t, last.Report)
			w.requireAfter(op)
			count("races of three processes for the lease")
		})
	}
}

// pause stops a run's process at a step. Its lease runs out by itself.
func (w *world) pause(op operation, step int) *child {
	c := w.start(job{Operation: op, Lease: shortLease, HoldAt: step})
	c.signal(syscall.SIGSTOP)
	return c
}

// wake requires that a paused run finds out that it has lost its lease.
func (c *child) wake() {
	c.signal(syscall.SIGCONT)
	last := c.finish()
	require.True(c.t, last.Busy, "%+v", last.Report)
	require.Equal(c.t, adapter.Failed, last.Report.State)
}

// editEverything changes every document and item, as users do while a run is paused.
func (w *world) editEverything(op operation) {
	var documents edits
	for _, r := range w.records {
		if r.after(op).inIndex() != absent {
			documents.put(w.locator(r), r.content("LL"))
		}
		if r.after(op).inThread() != absent {
			require.NoError(w.t, w.store.Put(w.t.Context(), []mapping.Item{w.item(r, "MM")}))
		}
	}
	w.apply(&documents)
}

func TestAPausedRunHarmsNothingAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	for _, s := range scaled(databases[:1], databases) {
		atSteps(t, s, scaled([]operation{hardRefresh}, writingOperations), scaled(1, 3), func(w *world, op operation, step int) {
			c := w.pause(op, step)
			w.converges(op)
			w.editEverything(op)
			edited := w.observe()
			c.wake()
			w.requireState(edited)
			count("pauses, with the same operation and edits meanwhile")
		})
	}
}

func TestAPausedRunLosesNothingAfterItsOpposite(t *testing.T) {
	t.Parallel()
	opposite := map[operation]operation{publish: hardRefresh, softRefresh: publish, hardRefresh: publish, reset: publish, resetAll: hardRefresh}
	atSteps(t, setting{}, scaled([]operation{publish}, writingOperations), scaled(1, 5), func(w *world, op operation, step int) {
		c := w.pause(op, step)
		w.rerun(opposite[op])
		c.wake()
		w.requireAgreementIsReached()
		count("pauses, with an opposite operation meanwhile")
	})
}

// A create has no version to be conditional on, so only the lease can stop it.
func TestARunPausedAfterItsClaimCreatesNoCopy(t *testing.T) {
	t.Parallel()
	first := setting{first: true}
	w := newWorld(t, first)
	c := w.pause(hardRefresh, 1+slices.Index(undisturbed(t, first, hardRefresh).steps, "after bulk"))
	require.Contains(t, w.observe(), "new-subscribed true", "a pending control entry")
	w.rerun(hardRefresh)
	w.rerun(resetAll)
	removed := w.observe()
	c.wake()
	w.requireState(removed)
}

func TestAPausedResetLeavesTheEntriesOfCopiesMadeSince(t *testing.T) {
	t.Parallel()
	lastBulk := 0
	for i, step := range undisturbed(t, setting{}, resetAll).steps {
		if step == "before bulk" {
			lastBulk = i + 1
		}
	}
	w := newWorld(t, setting{})
	c := w.pause(resetAll, lastBulk)
	w.rerun(hardRefresh)
	restored := w.observe()
	c.wake()
	w.requireState(restored)
}

// requireAgreementIsReached requires that the sides come to agree, with no value lost and no copy published as a native document.
func (w *world) requireAgreementIsReached() {
	w.t.Helper()
	for _, op := range []operation{publish, hardRefresh, reset} {
		w.rerun(op)
	}
	report := w.rerun(verifyAll)
	require.False(w.t, report.HasDifferences(), "%+v", report)
	require.Empty(w.t, w.vanished())
	for item, err := range w.store.All(w.t.Context()) {
		require.NoError(w.t, err)
		require.False(w.t, strings.HasSuffix(item.Locator.Index, parts), "%s is a duplicate", item.ID)
	}
}
