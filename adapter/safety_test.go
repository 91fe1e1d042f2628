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
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/verify"
)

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
	w.Edit(id, `{"a":2,"b":1}`)
	w.OnFirstBulk(func(*faultproxy.Call) { w.Put("@ships/1", `{"a":1,"b":7}`) })
	fleet.Soft().Is(counts{Skipped: 1})
	assert.Equal(t, sources{"1": `{"a":1,"b":7}`}, w.Documents("@ships"))

	w.OnFirstBulk(func(*faultproxy.Call) { w.Put("@ships/1", `{"a":1,"b":8}`) })
	undone := fleet.Refresh().Is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.Documents("@ships"))
	assert.Equal(t, "8", string(undone.Entries[1].Differences[1].Index))
}

func TestAnItemEditedBetweenTheReadAndTheWriteIsDecidedAgain(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	var once sync.Once
	fleet := w.Channel("fleet", "@ships:starship", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		once.Do(func() { w.Edit(id, `{"a":1,"b":7}`) })
		return real.Apply(ctx, request)
	}))
	w.Put("@ships/1", `{"a":2,"b":1}`)
	fleet.Publish().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, `{"a":2,"b":7}`, w.Properties(id))
}

func TestRepeatedAndUnansweredWritesAreNoConflicts(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 3)
	w.Add("born", "fleet", `{"n":1}`, "starship")
	fleet := w.Channel("fleet", "@ships:starship", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		_, _ = real.Apply(ctx, request)
		if len(request.Changes) == 1 {
			return nil, errors.New("the reply was lost")
		}
		return real.Apply(ctx, request)
	}))
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_bulk") {
			call.Forward()
			call.Forward()
		}
	})
	fleet.Publish().Is(counts{Created: 3, Skipped: 1}).Quietly()
	w.Edit(w.ID("@ships/0"), `{"n":5}`)
	w.Drop(w.ID("@ships/1"))
	fleet.Refresh().Is(counts{Created: 1, Updated: 1, Deleted: 1, Unchanged: 1}).Quietly()

	w.Remove("@ships/2")
	fleet.Publish().Is(counts{Deleted: 1, Unchanged: 2}).Quietly()
	w.Edit("born", `{"n":2}`)
	w.OnFirstBulk((*faultproxy.Call).Swallow)
	fleet.Refresh().Is(counts{Updated: 1, Unchanged: 1}).Quietly()
	fleet.Verify().Is(counts{InSync: 2})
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
	w.Edit(id, `{"a":2,"b":1}`)
	dead := false
	dying := w.Channel("fleet", "@ships:starship", func(config *adapter.Config) { config.Ledger = dyingLedger{w.Ledger, &dead} })
	killed := dying.Refresh(adapter.RefreshOptions{Options: adapter.Options{Log: testworld.LogFunc(func(context.Context, []verify.Entry) error {
		w.OnFirstBulk(func(*faultproxy.Call) { dead = true })
		return nil
	})}})
	require.ErrorContains(t, killed.Err, "killed")
	require.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.Documents("@ships"))

	w.Put("@ships/1", `{"a":1,"b":1}`)
	fleet.Refresh(adapter.RefreshOptions{Soft: true, DryRun: true}).Is(counts{Updated: 1, Conflicts: 1})
	fleet.Soft().Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, []string{"a index 1"}, fleet.Lost())
	w.Edit(id, `{"a":3,"b":1}`)
	fleet.Soft().Is(counts{Updated: 1}).Quietly()
}

func TestAFailingLogStopsTheWrite(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.Put("@ships/1", `{"a":2}`)
	full := errors.New("disk full")
	stopped := fleet.Refresh(adapter.RefreshOptions{Options: adapter.Options{Log: testworld.LogFunc(func(context.Context, []verify.Entry) error { return full })}})
	require.ErrorIs(t, stopped.Err, full)
	assert.Equal(t, adapter.Failed, stopped.State)
	assert.Equal(t, sources{"1": `{"a":2}`}, w.Documents("@ships"))
	fleet.Publish().Is(counts{Updated: 1}).Quietly()
}

func TestOneBadDocumentFailsAlone(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 3)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 3})
	w.Edit(w.ID("@ships/0"), `{"n":"many"}`)
	w.Edit(w.ID("@ships/1"), `{"n":5}`)
	partial := fleet.Refresh().Is(counts{Updated: 1, Unchanged: 1, Failed: 1}).Says("many")
	require.ErrorIs(t, partial.Err, eserr.ErrPartial)
	assert.Equal(t, verify.Failed, partial.Entries[len(partial.Entries)-1].Outcome)

	fleet.Refresh().Is(counts{Unchanged: 2, Failed: 1})
	w.Edit(w.ID("@ships/0"), `{"n":6}`)
	fleet.Refresh().Is(counts{Unchanged: 2, Updated: 1}).Quietly()
}

func TestAThreadThatAltersAValueCannotOverwriteItInSilence(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/1", `{"n":9007199254740993}`)
	fleet := w.Channel("fleet", "@ships", withApply(func(ctx context.Context, real thread.Thread, request thread.ApplyRequest) ([]thread.Result, error) {
		rounded := *request.Changes[0].After
		rounded.Properties = json.RawMessage(`{"n":9007199254740992}`)
		return real.Apply(ctx, thread.ApplyRequest{Changes: []thread.Change{{After: &rounded}}})
	}))
	fleet.Publish().Is(counts{Created: 1}).Says(`did not store the property "n" as it was sent`)
	fleet.Soft().Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, []string{"n index 9007199254740993"}, fleet.Lost())
}

func TestMassDeleteGuard(t *testing.T) {
	for _, c := range []struct {
		known, gone int64
		held        bool
	}{{10, 10, false}, {22, 11, false}, {21, 11, true}} {
		t.Run(fmt.Sprintf("%d of %d", c.gone, c.known), func(t *testing.T) {
			w := newWorld(t)
			w.Fill("@ships", int(c.known))
			fleet := w.Channel("fleet", "@ships")
			fleet.Publish().Is(counts{Created: c.known})
			for n := range c.gone {
				w.Remove(fmt.Sprint("@ships/", n))
			}
			w.Put("@ships/new", `{"n":1}`)
			want := counts{Created: 1, Deleted: c.gone, Unchanged: c.known - c.gone}
			if c.held {
				for _, dryRun := range []bool{true, false} {
					held := fleet.Publish(adapter.PublishOptions{DryRun: dryRun}).Is(counts{Created: 1, Failed: c.gone, Unchanged: want.Unchanged})
					require.ErrorIs(t, held.Err, eserr.ErrMassDelete)
					assert.Contains(t, held.Error, "AllowMassDelete")
				}
				assert.Equal(t, int(c.known)+1, w.ItemCount())
				want.Created, want.Unchanged = 0, want.Unchanged+1
			}
			fleet.Publish(adapter.PublishOptions{AllowMassDelete: c.held}).Is(want)
		})
	}
}

func TestAnEmptyThreadDoesNotEmptyTheIndex(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 12)
	w.Channel("fleet", "@ships").Publish().Is(counts{Created: 12})
	w.LoseThread()
	require.ErrorIs(t, w.Channel("fleet", "@ships").Refresh().Err, eserr.ErrMassDelete)
	assert.Len(t, w.Documents("@ships"), 12)
}

func TestASecondWritingOperationIsRefused(t *testing.T) {
	w := newWorld(t)
	const lease = 2 * time.Second
	fleet, id := w.fleet(func(config *adapter.Config) { config.Lease = lease })
	w.Edit(id, `{"a":2,"b":1}`)
	fleet.Refresh(adapter.RefreshOptions{Options: adapter.Options{Log: testworld.LogFunc(func(context.Context, []verify.Entry) error {
		time.Sleep(lease + lease/4) // Only a renewal keeps the lease this long.
		assert.ErrorIs(t, fleet.Publish().Err, eserr.ErrBusy)
		fleet.Verify().Is(counts{Different: 1})
		w.Channel("other", "").Publish().Is(counts{})
		return nil
	})}}).Is(counts{Updated: 1})
	fleet.Publish().Is(counts{Unchanged: 1})
}

func TestADryRunChangesNothingAndForetellsTheRun(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 4)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 4})
	w.Remove("@ships/0")
	w.Drop(w.ID("@ships/1"))
	w.Put("@ships/2", `{"n":20}`)
	w.Edit(w.ID("@ships/2"), `{"n":21}`)
	w.Add("born", "fleet", `{}`, "@new")

	ledger := func() []thread.Entry {
		entries, err := w.Ledger.Scan(t.Context(), thread.Range{Before: "~", Limit: 1000})
		require.NoError(t, err)
		return entries
	}
	stateBefore, documentsBefore := ledger(), w.Documents("@*")
	fleet.Publish(adapter.PublishOptions{DryRun: true}).Is(counts{Deleted: 1, Updated: 1, Conflicts: 1, Skipped: 2, Unchanged: 1})
	want := counts{Created: 2, Deleted: 1, Updated: 1, Conflicts: 1, Unchanged: 1}
	assert.True(t, fleet.Refresh(adapter.RefreshOptions{DryRun: true}).Is(want).Entries[0].DryRun)
	fleet.Verify().Is(counts{InSync: 1, Different: 1, OnlyInIndex: 1, OnlyInThread: 2})
	assert.Equal(t, stateBefore, ledger())
	assert.Equal(t, documentsBefore, w.Documents("@*"))
	fleet.Refresh().Is(want)
}

func TestARunLimitedToIDsLeavesTheRestForLater(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 3)
	fleet := w.Channel("fleet", "@ships")
	limited := func(ids ...string) result {
		return fleet.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: ids}})
	}
	require.ErrorContains(t, limited([]string{}...).Err, "the list of item ids is empty")
	limited(w.ID("@ships/1")).Is(counts{Created: 1})
	fleet.Publish().Is(counts{Created: 2, Unchanged: 1})
	w.Put("@ships/0", `{"n":7}`)
	w.Remove("@ships/1")
	limited(w.ID("@ships/1")).Is(counts{Deleted: 1}).Quietly()
	limited("nothing").Is(counts{}).Says("none of the given ids")
	fleet.Publish().Is(counts{Updated: 1, Unchanged: 1})
}

func TestCancelingStopsCleanlyAndReportsTheWorkSoFar(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 30)
	fleet := w.Channel("fleet", "@ships")
	ctx, cancel := context.WithCancel(t.Context())
	var last adapter.Progress
	report, err := fleet.Channel.Publish(ctx, adapter.PublishOptions{Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
		if last = progress; progress.Done >= 14 {
			cancel()
		}
	}}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, adapter.Canceled, report.State)
	assert.Equal(t, counts{Created: 14}, report.Counts)
	assert.Equal(t, adapter.Progress{Operation: "publish", Phase: "records", Stage: "documents", Done: 14, Estimate: 30, Counts: report.Counts}, last)
	fleet.Publish().Is(counts{Created: 16, Unchanged: 14}).Quietly()
}

func TestVerifyLooksAgainBeforeItReports(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":2}`)
	var once sync.Once
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_search") && strings.Contains(string(call.Forward().Body), `"b":1`) {
			once.Do(func() { w.Put("@ships/1", `{"a":2}`) })
		}
	})
	fleet.Verify().Is(counts{InSync: 1})
}

func TestAnOperationCanBringItsOwnTransport(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 1)
	fleet := w.Channel("fleet", "@ships")
	w.Proxy.SetHook(func(call *faultproxy.Call) { call.Answer(http.StatusUnauthorized, "") })
	require.ErrorIs(t, fleet.Publish().Err, eserr.ErrUnauthorized)
	fleet.Publish(adapter.PublishOptions{Options: adapter.Options{Transport: w.Server}}).Is(counts{Created: 1})
}
