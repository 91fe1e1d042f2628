package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
)

// These are runs with the wrong thread or the wrong settings.

func TestAResetFromTheWrongThreadRemovesNoCopy(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.LoseThread()
	w.LoseLedger()
	stranger := w.Channel("shop", "")
	stranger.Publish()
	for _, options := range []adapter.ResetOptions{{DryRun: true}, {}, {All: true}} {
		stranger.Reset(options).Is(counts{Failed: 1}).Says("Orphans")
	}
	w.Add("bolt", "plm", `{"a":1,"b":1}`, "@part")
	stranger.Reset().Is(counts{Failed: 1})
	assert.Len(t, w.Documents("@part"), 1)

	stranger.Reset(adapter.ResetOptions{Orphans: true}).Is(counts{Deleted: 1, Conflicts: 1})
	assert.Empty(t, w.Documents("@part,@control"))
}

func TestAResetAfterTheThreadWasLostRemovesNoCopy(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.LoseThread()
	w.Channel("shop", "").Reset().Is(counts{Failed: 1}).Says("Orphans")
	assert.Len(t, w.Documents("@part"), 1)
}

func TestAMirrorOfAShapeThatNoItemHasDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.Fill("@search", 2)
	w.Channel("site", "@search:product", asMirror).Refresh().Is(counts{Failed: 2}).Says(`no item has the shape "product"`)
	w.Add("0", "site", `{"n":0}`, "product")
	w.Add("1", "site", `{"n":1}`, "product")
	refused := func() {
		for _, indices := range []string{"@search", "@search:prodcut"} {
			mirror := w.Channel("site", indices, asMirror)
			for _, dryRun := range []bool{true, false, false} {
				mirror.Refresh(adapter.RefreshOptions{DryRun: dryRun}).Is(counts{Failed: 2}).Says("no item has the shape")
			}
			mirror.Verify().Is(counts{OnlyInIndex: 2})
		}
	}
	refused()
	mirror := w.Channel("site", "@search:product", asMirror)
	mirror.Refresh().Is(counts{Unchanged: 2}).Quietly()
	refused()

	w.Drop("0", "1")
	mirror.Refresh().Is(counts{Deleted: 2}).Quietly()
	w.Put("@search/stray", `{}`)
	mirror.Refresh(adapter.RefreshOptions{AllowMassDelete: true}).Is(counts{Deleted: 1})
}

func TestVerifySaysWhatItLeavesUnchecked(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.linkedFleet()
	w.Put("@ships/0", `{"n":7}`)
	for _, indices := range []string{"", "@shisp"} {
		none := w.Channel("fleet", indices).Verify()
		require.ErrorIs(t, none.Err, eserr.ErrInvalid)
		assert.Equal(t, adapter.Failed, none.State)
		assert.Contains(t, none.Error, "none of the channel's 3 known records")
	}
	w.Channel("fleet", "@planets:planet").Verify().Is(counts{InSync: 1}).Says(w.Expand(`2 known records of "@ships" were not checked`))
	fleet.Verify().Is(counts{InSync: 2, Different: 1}, counts{InSync: 1}).Quietly()
	w.Channel("fleet", "@ships:starship, @planets:planet", withApply(nil)).Verify().Says("1 known links were not checked")
}

func TestVerifySaysWhatAnAliasHides(t *testing.T) {
	w := newWorld(t)
	w.Fill("@all", 2)
	w.Do(http.MethodPut, "/@all/_alias/@small", `{"filter":{"range":{"n":{"lt":2}}}}`)
	fleet := w.Channel("fleet", "@small")
	fleet.Publish().Is(counts{Created: 2})
	w.Put("@all/0", `{"n":50}`)
	fleet.Verify().Is(counts{InSync: 1}).Says(w.Expand(`known records of "@small" were not checked`))
	w.Put("@all/1", `{"n":50}`)
	require.ErrorIs(t, fleet.Verify().Err, eserr.ErrInvalid)
}
