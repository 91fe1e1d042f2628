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
	"github.com/esthread/esthread/verify"
)

func TestARaceOverTwoFieldsIsNoConflict(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":1,"b":2}`)
	w.onFirstBulk(func(*faultproxy.Call) { w.put("@ships/1", `{"a":2,"b":1}`) })
	fleet.soft().is(counts{Skipped: 1}).quietly()
	fleet.publish().is(counts{Updated: 1}).quietly()
	fleet.soft().is(counts{Updated: 1}).quietly()
	assert.Equal(t, sources{"1": `{"a":2,"b":2}`}, w.documents("@ships"))
	assert.Empty(t, fleet.lost())
}

func TestAWriteThatNeverLandedIsNoConflict(t *testing.T) {
	for name, killed := range map[string]bool{"killed": true, "disk full": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fill("@ships", 3)
			dead := false
			failing := w.channel("fleet", "@ships", withApply(func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error) {
				dead = killed
				return nil, errors.New(name)
			}), func(config *adapter.Config) { config.Ledger = dyingLedger{w.ledger, &dead} })
			fleet := w.channel("fleet", "@ships")
			rerun := func(want counts) {
				t.Helper()
				dead = false
				require.ErrorContains(t, failing.publish().err, name)
				fleet.publish(adapter.PublishOptions{DryRun: true}).is(want).quietly()
				fleet.publish().is(want).quietly()
			}
			rerun(counts{Created: 3})
			w.put("@ships/0", `{"n":7}`)
			rerun(counts{Updated: 1, Unchanged: 2})
			w.remove("@ships/0")
			rerun(counts{Deleted: 1, Unchanged: 2})
			assert.Empty(t, fleet.lost())
		})
	}
}

func TestARefreshKilledBeforeItsWriteLeavesNoConflict(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":2,"b":1}`)
	dead := false
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_bulk") {
			dead = true
			call.Reset()
		}
	})
	require.Error(t, w.channel("fleet", "@ships:starship", func(config *adapter.Config) { config.Ledger = dyingLedger{w.ledger, &dead} }).soft().err)
	w.proxy.SetHook(nil)
	fleet.soft().is(counts{Updated: 1}).quietly()
}

func TestAHostsErrorIsNotTakenForTheRunsOwn(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 1)
	own := errors.New("the host's own")
	for _, sentinel := range []error{eserr.ErrPartial, eserr.ErrMassDelete, eserr.ErrBusy} {
		cause := fmt.Errorf("%w: %w", own, sentinel)
		log := adapter.Options{Log: logFunc(func([]verify.Entry) error { return cause })}
		apply := withApply(func(context.Context, thread.Thread, thread.ApplyRequest) ([]thread.Result, error) { return nil, cause })
		for _, stopped := range []result{w.channel("fleet", "@ships").publish(adapter.PublishOptions{Options: log}), w.channel("fleet", "@ships", apply).publish()} {
			assert.Equal(t, adapter.Failed, stopped.State)
			require.ErrorIs(t, stopped.err, own)
			require.NotErrorIs(t, stopped.err, sentinel)
		}
	}
}

func TestProgressEndsAtTheTotalAndNeverGoesBack(t *testing.T) {
	for _, size := range []int64{3, 17} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			w := newWorld(t)
			for n := range size {
				w.add(fmt.Sprint(n), "shop", `{}`, "@part")
			}
			shop := w.channel("shop", "")
			for range 2 {
				var done []int64
				require.NoError(t, shop.refresh(adapter.RefreshOptions{Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
					done = append(done, progress.Done)
				}}}).err)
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
	fleet.publish(adapter.PublishOptions{Full: true, Options: adapter.Options{IDs: []string{id}}}).is(counts{Unchanged: 1})
	assert.Empty(t, fleet.publish().is(counts{Unchanged: 1}).FullReason)
}

func TestAChannelSaysNothingOfAnotherChannelsEntries(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.linkedFleet()
	w.fill("@parts", 1)
	w.relate("inbound", "@ships/1", "Carries", "@parts/0")
	w.put("@relations/malformed", `{"sourceLocator":{"index":"@planets","elasticsearchId":"0"}}`)
	other := w.channel("other", "@parts")
	other.publish().is(counts{Created: 1}).quietly()
	w.do(http.MethodDelete, "/@ships", "")
	for _, run := range []result{other.publish(adapter.PublishOptions{Full: true}), other.soft(), other.verify(), w.channel("third", "").publish()} {
		run.quietly()
	}
	fleet.publish().says("by-hand").says("malformed")
}
