package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/verify"
)

func TestARaceOverTwoFieldsIsNoConflict(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":1,"b":2}`)
	w.OnFirstBulk(func(*faultproxy.Call) { w.Put("@ships/1", `{"a":2,"b":1}`) })
	fleet.Soft().Is(counts{Skipped: 1}).Quietly()
	fleet.Publish().Is(counts{Updated: 1}).Quietly()
	fleet.Soft().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, sources{"1": `{"a":2,"b":2}`}, w.Documents("@ships"))
	assert.Empty(t, fleet.Lost())
}

func TestAWriteThatNeverLandedIsNoConflict(t *testing.T) {
	for name, killed := range map[string]bool{"killed": true, "disk full": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Fill("@ships", 3)
			dead := false
			failing := w.Channel("fleet", "@ships", withApply(func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error) {
				dead = killed
				return nil, errors.New(name)
			}), func(config *adapter.Config) { config.Ledger = dyingLedger{w.Ledger, &dead} })
			fleet := w.Channel("fleet", "@ships")
			rerun := func(want counts) {
				t.Helper()
				dead = false
				require.ErrorContains(t, failing.Publish().Err, name)
				fleet.Publish(adapter.PublishOptions{DryRun: true}).Is(want).Quietly()
				fleet.Publish().Is(want).Quietly()
			}
			rerun(counts{Created: 3})
			w.Put("@ships/0", `{"n":7}`)
			rerun(counts{Updated: 1, Unchanged: 2})
			w.Remove("@ships/0")
			rerun(counts{Deleted: 1, Unchanged: 2})
			assert.Empty(t, fleet.Lost())
		})
	}
}

func TestARefreshKilledBeforeItsWriteLeavesNoConflict(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":2,"b":1}`)
	dead := false
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_bulk") {
			dead = true
			call.Reset()
		}
	})
	require.Error(t, w.Channel("fleet", "@ships:starship", func(config *adapter.Config) { config.Ledger = dyingLedger{w.Ledger, &dead} }).Soft().Err)
	w.Proxy.SetHook(nil)
	fleet.Soft().Is(counts{Updated: 1}).Quietly()
}

func TestAHostsErrorIsNotTakenForTheRunsOwn(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 1)
	own := errors.New("the host's own")
	for _, sentinel := range []error{eserr.ErrPartial, eserr.ErrMassDelete, eserr.ErrBusy} {
		cause := fmt.Errorf("%w: %w", own, sentinel)
		log := adapter.Options{Log: testworld.LogFunc(func(context.Context, []verify.Entry) error { return cause })}
		apply := withApply(func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error) { return nil, cause })
		for _, stopped := range []result{w.Channel("fleet", "@ships").Publish(adapter.PublishOptions{Options: log}), w.Channel("fleet", "@ships", apply).Publish()} {
			assert.Equal(t, adapter.Failed, stopped.State)
			require.ErrorIs(t, stopped.Err, own)
			require.NotErrorIs(t, stopped.Err, sentinel)
		}
	}
}

func TestProgressEndsAtTheTotalAndNeverGoesBack(t *testing.T) {
	for _, size := range []int64{3, 17} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			w := newWorld(t)
			for n := range size {
				w.Add(fmt.Sprint(n), "shop", `{}`, "@part")
			}
			shop := w.Channel("shop", "")
			for range 2 {
				var done []int64
				require.NoError(t, shop.Refresh(adapter.RefreshOptions{Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
					done = append(done, progress.Done)
				}}}).Err)
				require.NotEmpty(t, done)
				assert.Equal(t, size, done[len(done)-1])
				assert.True(t, slices.IsSorted(done), done)
			}
		})
	}
}

func TestAFullRunOfSomeItemsKeepsTheCheckpoint(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	fleet.Publish(adapter.PublishOptions{Full: true, Options: adapter.Options{IDs: []string{id}}}).Is(counts{Unchanged: 1})
	assert.Empty(t, fleet.Publish().Is(counts{Unchanged: 1}).FullReason)
}

func TestAChannelSaysNothingOfAnotherChannelsEntries(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.linkedFleet()
	w.Fill("@parts", 1)
	w.relate("inbound", "@ships/1", "Carries", "@parts/0")
	w.Put("@relations/malformed", `{"sourceLocator":{"index":"@planets","elasticsearchId":"0"}}`)
	other := w.Channel("other", "@parts")
	other.Publish().Is(counts{Created: 1}).Quietly()
	w.Do(http.MethodDelete, "/@ships", "")
	for _, run := range []result{other.Publish(adapter.PublishOptions{Full: true}), other.Soft(), other.Verify(), w.Channel("third", "").Publish()} {
		run.Quietly()
	}
	fleet.Publish().Says("by-hand").Says("malformed")
}
