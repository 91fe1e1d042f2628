package adapter_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

func TestNamingNoItemIsNeverEveryItem(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	var none []string
	only := func(ids ...string) adapter.RefreshOptions {
		return adapter.RefreshOptions{Options: adapter.Options{Only: adapter.Items(ids...)}}
	}
	fleet.Refresh(only(none...)).Is(counts{}).Quietly()
	assert.Equal(t, `{"a":2,"b":1}`, w.Source("@ships/1"))

	both := only(id)
	both.IDs = []string{id}
	require.ErrorIs(t, fleet.Refresh(both).Err, eserr.ErrInvalid)
	fleet.Refresh(only(id)).Is(counts{Updated: 1})
}

func TestAReportNamesWhatFailed(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":"no number"}`)
	failed := fleet.Refresh().Is(counts{Failed: 1}).FailedItems
	require.Len(t, failed, 1)
	assert.Equal(t, id, failed[0].ItemID)
	assert.Equal(t, mapping.Locator{Index: w.Expand("@ships"), ID: "1"}, failed[0].Locator)
	assert.Contains(t, failed[0].Reason, "[a]")
}

func TestARunGoesThroughItsPhasesInOrder(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.linkedFleet()
	w.Put("@ships/2", `{"n":2}`)
	w.Remove("@ships/1")
	w.relate("another", "@ships/2", "Orbits", "@planets/0")
	var phases []adapter.Phase
	fleet.Publish(adapter.PublishOptions{Options: adapter.Options{OnProgress: func(now adapter.Progress) { phases = append(phases, now.Phase) }}})
	assert.Equal(t, []adapter.Phase{adapter.PhaseChanges, adapter.PhaseRecords, adapter.PhaseLinks, adapter.PhaseDeletes}, slices.Compact(phases))
}

func TestAWrappedThreadKeepsItsFeedAndLinksIfTheyAreGiven(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 2)
	w.relate("by-hand", "@ships/0", "Tows", "@ships/1")
	fleet := w.Channel("fleet", "@ships", func(config *adapter.Config) {
		config.Feed, config.Linker = config.Thread.(thread.Feed), config.Thread.(thread.Linker)
		config.Thread = struct{ thread.Thread }{config.Thread}
	})
	fleet.Publish().Is(counts{Created: 2}, counts{Created: 1})
	assert.Empty(t, fleet.Publish().FullReason)
}
