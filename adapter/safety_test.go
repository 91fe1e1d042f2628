package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/verify"
)

// onFirstBulk runs a hook for the next bulk request only.
func (w *world) onFirstBulk(hook faultproxy.Hook) {
	var once sync.Once
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_bulk") {
			once.Do(func() { hook(call) })
		}
	})
}

// plainThread has no links and no feed, and lets a test stand in for Apply.
type plainThread struct {
	thread.Thread
	apply func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error)
}

func (p plainThread) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	return p.apply(ctx, p.Thread, request)
}

func withApply(apply func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error)) func(*adapter.Config) {
	return func(config *adapter.Config) { config.Thread = plainThread{config.Thread, apply} }
}

func TestAnEditBetweenTheReadAndTheWriteIsDecidedAgain(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":2,"b":1}`)
	w.onFirstBulk(func(*faultproxy.Call) { w.put("@ships/1", `{"a":1,"b":7}`) })
	fleet.soft().is(counts{Skipped: 1})
	assert.Equal(t, sources{"1": `{"a":1,"b":7}`}, w.documents("@ships"))

	w.onFirstBulk(func(*faultproxy.Call) { w.put("@ships/1", `{"a":1,"b":8}`) })
	undone := fleet.refresh().is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.documents("@ships"))
	assert.Equal(t, "8", string(undone.entries[1].Differences[1].Index))
}

func TestAnItemEditedBetweenTheReadAndTheWriteIsDecidedAgain(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	var once sync.Once
	fleet := w.channel("fleet", "@ships:starship", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		once.Do(func() { w.edit(id, `{"a":1,"b":7}`) })
		return real.Apply(ctx, request)
	}))
	w.put("@ships/1", `{"a":2,"b":1}`)
	fleet.publish().is(counts{Updated: 1}).quietly()
	assert.Equal(t, `{"a":2,"b":7}`, w.properties(id))
}

func TestRepeatedAndUnansweredWritesAreNoConflicts(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 3)
	w.add("born", "fleet", `{"n":1}`, "starship")
	fleet := w.channel("fleet", "@ships:starship", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		_, _ = real.Apply(ctx, request)
		if len(request.Changes) == 1 {
			return nil, errors.New("the reply was lost")
		}
		return real.Apply(ctx, request)
	}))
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_bulk") {
			call.Forward()
			call.Forward()
		}
	})
	fleet.publish().is(counts{Created: 3, Skipped: 1}).quietly()
	w.edit(w.id("@ships/0"), `{"n":5}`)
	w.drop(w.id("@ships/1"))
	fleet.refresh().is(counts{Created: 1, Updated: 1, Deleted: 1, Unchanged: 1}).quietly()

	w.remove("@ships/2")
	fleet.publish().is(counts{Deleted: 1, Unchanged: 2}).quietly()
	w.edit("born", `{"n":2}`)
	w.onFirstBulk((*faultproxy.Call).Swallow)
	fleet.refresh().is(counts{Updated: 1, Unchanged: 1}).quietly()
	fleet.verify().is(counts{InSync: 2})
}

// dyingLedger stops taking commits, as if the process had been killed.
type dyingLedger struct {
	thread.Ledger
	dead *bool
}

func (l dyingLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	if *l.dead && !strings.HasSuffix(swaps[0].Key, "/lease") {
		return false, errors.New("killed")
	}
	return l.Ledger.CompareAndSwap(ctx, swaps)
}

func TestAnEditThatLooksLikeNoneAfterACrashIsAConflict(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":2,"b":1}`)
	dead := false
	dying := w.channel("fleet", "@ships:starship", func(config *adapter.Config) { config.Ledger = dyingLedger{w.ledger, &dead} })
	killed := dying.refresh(adapter.RefreshOptions{Options: adapter.Options{Log: logFunc(func([]verify.Entry) error {
		w.onFirstBulk(func(*faultproxy.Call) { dead = true })
		return nil
	})}})
	require.ErrorContains(t, killed.err, "killed")
	require.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.documents("@ships"))

	w.put("@ships/1", `{"a":1,"b":1}`)
	fleet.refresh(adapter.RefreshOptions{Soft: true, DryRun: true}).is(counts{Updated: 1, Conflicts: 1})
	fleet.soft().is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, []string{"a index 1"}, fleet.lost())
	w.edit(id, `{"a":3,"b":1}`)
	fleet.soft().is(counts{Updated: 1}).quietly()
}

func TestAFailingLogStopsTheWrite(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.put("@ships/1", `{"a":2}`)
	full := errors.New("disk full")
	stopped := fleet.refresh(adapter.RefreshOptions{Options: adapter.Options{Log: logFunc(func([]verify.Entry) error { return full })}})
	require.ErrorIs(t, stopped.err, full)
	assert.Equal(t, adapter.Failed, stopped.State)
	assert.Equal(t, sources{"1": `{"a":2}`}, w.documents("@ships"))
	fleet.publish().is(counts{Updated: 1}).quietly()
}

func TestOneBadDocumentFailsAlone(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 3)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 3})
	w.edit(w.id("@ships/0"), `{"n":"many"}`)
	w.edit(w.id("@ships/1"), `{"n":5}`)
	partial := fleet.refresh().is(counts{Updated: 1, Unchanged: 1, Failed: 1}).says("many")
	require.ErrorIs(t, partial.err, eserr.ErrPartial)
	assert.Equal(t, verify.Failed, partial.entries[len(partial.entries)-1].Outcome)

	fleet.refresh().is(counts{Unchanged: 2, Failed: 1})
	w.edit(w.id("@ships/0"), `{"n":6}`)
	fleet.refresh().is(counts{Unchanged: 2, Updated: 1}).quietly()
}

func TestAThreadThatAltersAValueCannotOverwriteItInSilence(t *testing.T) {
	w := newWorld(t)
	w.put("@ships/1", `{"n":9007199254740993}`)
	fleet := w.channel("fleet", "@ships", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		rounded := *request.Changes[0].After
		rounded.Properties = json.RawMessage(`{"n":9007199254740992}`)
		return real.Apply(ctx, thread.ApplyRequest{Changes: []thread.Change{{After: &rounded}}})
	}))
	fleet.publish().is(counts{Created: 1}).says(`did not store the property "n" as it was sent`)
	fleet.soft().is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, []string{"n index 9007199254740993"}, fleet.lost())
}

func TestMassDeleteGuard(t *testing.T) {
	for _, c := range []struct {
		known, gone int64
		held        bool
	}{{10, 10, false}, {22, 11, false}, {21, 11, true}} {
		t.Run(fmt.Sprintf("%d of %d", c.gone, c.known), func(t *testing.T) {
			w := newWorld(t)
			w.fill("@ships", int(c.known))
			fleet := w.channel("fleet", "@ships")
			fleet.publish().is(counts{Created: c.known})
			for n := range c.gone {
				w.remove(fmt.Sprint("@ships/", n))
			}
			w.put("@ships/new", `{"n":1}`)
			want := counts{Created: 1, Deleted: c.gone, Unchanged: c.known - c.gone}
			if c.held {
				for _, dryRun := range []bool{true, false} {
					held := fleet.publish(adapter.PublishOptions{DryRun: dryRun}).is(counts{Created: 1, Failed: c.gone, Unchanged: want.Unchanged})
					require.ErrorIs(t, held.err, eserr.ErrMassDelete)
					assert.Contains(t, held.Error, "AllowMassDelete")
				}
				assert.Equal(t, int(c.known)+1, w.itemCount())
				want.Created, want.Unchanged = 0, want.Unchanged+1
			}
			fleet.publish(adapter.PublishOptions{AllowMassDelete: c.held}).is(want)
		})
	}
}

func TestAnEmptyThreadDoesNotEmptyTheIndex(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 12)
	w.channel("fleet", "@ships").publish().is(counts{Created: 12})
	w.loseThread()
	require.ErrorIs(t, w.channel("fleet", "@ships").refresh().err, eserr.ErrMassDelete)
	assert.Len(t, w.documents("@ships"), 12)
}

func TestASecondWritingOperationIsRefused(t *testing.T) {
	w := newWorld(t)
	const lease = 2 * time.Second
	fleet, id := w.fleet(func(config *adapter.Config) { config.Lease = lease })
	w.edit(id, `{"a":2,"b":1}`)
	fleet.refresh(adapter.RefreshOptions{Options: adapter.Options{Log: logFunc(func([]verify.Entry) error {
		time.Sleep(lease + lease/4) // Only a renewal keeps the lease this long.
		assert.ErrorIs(t, fleet.publish().err, eserr.ErrBusy)
		fleet.verify().is(counts{Different: 1})
		w.channel("other", "").publish().is(counts{})
		return nil
	})}}).is(counts{Updated: 1})
	fleet.publish().is(counts{Unchanged: 1})
}

func TestADryRunChangesNothingAndForetellsTheRun(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 4)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 4})
	w.remove("@ships/0")
	w.drop(w.id("@ships/1"))
	w.put("@ships/2", `{"n":20}`)
	w.edit(w.id("@ships/2"), `{"n":21}`)
	w.add("born", "fleet", `{}`, "@new")

	ledger := func() []thread.Entry {
		entries, err := w.ledger.Scan(t.Context(), thread.Range{Before: "~", Limit: 1000})
		require.NoError(t, err)
		return entries
	}
	stateBefore, documentsBefore := ledger(), w.documents("@*")
	fleet.publish(adapter.PublishOptions{DryRun: true}).is(counts{Deleted: 1, Updated: 1, Conflicts: 1, Skipped: 2, Unchanged: 1})
	want := counts{Created: 2, Deleted: 1, Updated: 1, Conflicts: 1, Unchanged: 1}
	assert.True(t, fleet.refresh(adapter.RefreshOptions{DryRun: true}).is(want).entries[0].DryRun)
	fleet.verify().is(counts{InSync: 1, Different: 1, OnlyInIndex: 1, OnlyInThread: 2})
	assert.Equal(t, stateBefore, ledger())
	assert.Equal(t, documentsBefore, w.documents("@*"))
	fleet.refresh().is(want)
}

func TestARunLimitedToIDsLeavesTheRestForLater(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 3)
	fleet := w.channel("fleet", "@ships")
	limited := func(ids ...string) result {
		return fleet.publish(adapter.PublishOptions{Options: adapter.Options{IDs: ids}})
	}
	require.ErrorContains(t, limited([]string{}...).err, "the list of item ids is empty")
	limited(w.id("@ships/1")).is(counts{Created: 1})
	fleet.publish().is(counts{Created: 2, Unchanged: 1})
	w.put("@ships/0", `{"n":7}`)
	w.remove("@ships/1")
	limited(w.id("@ships/1")).is(counts{Deleted: 1}).quietly()
	limited("nothing").is(counts{}).says("none of the given ids")
	fleet.publish().is(counts{Updated: 1, Unchanged: 1})
}

func TestCancelingStopsCleanlyAndReportsTheWorkSoFar(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 30)
	fleet := w.channel("fleet", "@ships")
	ctx, cancel := context.WithCancel(t.Context())
	var last adapter.Progress
	report, err := fleet.Publish(ctx, adapter.PublishOptions{Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
		if last = progress; progress.Done >= 14 {
			cancel()
		}
	}}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, adapter.Canceled, report.State)
	assert.Equal(t, counts{Created: 14}, report.Counts)
	assert.Equal(t, adapter.Progress{Operation: "publish", Stage: "documents", Done: 14, Estimate: 30, Counts: report.Counts}, last)
	fleet.publish().is(counts{Created: 16, Unchanged: 14}).quietly()
}

func TestVerifyLooksAgainBeforeItReports(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":2}`)
	var once sync.Once
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_search") && strings.Contains(string(call.Forward().Body), `"b":1`) {
			once.Do(func() { w.put("@ships/1", `{"a":2}`) })
		}
	})
	fleet.verify().is(counts{InSync: 1})
}

func TestAnOperationCanBringItsOwnTransport(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 1)
	fleet := w.channel("fleet", "@ships")
	w.proxy.SetHook(func(call *faultproxy.Call) { call.Answer(http.StatusUnauthorized, "") })
	require.ErrorIs(t, fleet.publish().err, eserr.ErrUnauthorized)
	fleet.publish(adapter.PublishOptions{Options: adapter.Options{Transport: w.server}}).is(counts{Created: 1})
}
