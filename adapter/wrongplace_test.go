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
	w.loseThread()
	w.loseLedger()
	stranger := w.channel("shop", "")
	stranger.publish()
	for _, options := range []adapter.ResetOptions{{DryRun: true}, {}, {All: true}} {
		stranger.reset(options).is(counts{Failed: 1}).says("Orphans")
	}
	w.add("bolt", "plm", `{"a":1,"b":1}`, "@part")
	stranger.reset().is(counts{Failed: 1})
	assert.Len(t, w.documents("@part"), 1)

	stranger.reset(adapter.ResetOptions{Orphans: true}).is(counts{Deleted: 1, Conflicts: 1})
	assert.Empty(t, w.documents("@part,@control"))
}

func TestAResetAfterTheThreadWasLostRemovesNoCopy(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.loseThread()
	w.channel("shop", "").reset().is(counts{Failed: 1}).says("Orphans")
	assert.Len(t, w.documents("@part"), 1)
}

func TestAMirrorOfAShapeThatNoItemHasDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.fill("@search", 2)
	w.channel("site", "@search:product", asMirror).refresh().is(counts{Failed: 2}).says(`no item has the shape "product"`)
	w.add("0", "site", `{"n":0}`, "product")
	w.add("1", "site", `{"n":1}`, "product")
	refused := func() {
		for _, indices := range []string{"@search", "@search:prodcut"} {
			mirror := w.channel("site", indices, asMirror)
			for _, dryRun := range []bool{true, false, false} {
				mirror.refresh(adapter.RefreshOptions{DryRun: dryRun}).is(counts{Failed: 2}).says("no item has the shape")
			}
			mirror.verify().is(counts{OnlyInIndex: 2})
		}
	}
	refused()
	mirror := w.channel("site", "@search:product", asMirror)
	mirror.refresh().is(counts{Unchanged: 2}).quietly()
	refused()

	w.drop("0", "1")
	mirror.refresh().is(counts{Deleted: 2}).quietly()
	w.put("@search/stray", `{}`)
	mirror.refresh(adapter.RefreshOptions{AllowMassDelete: true}).is(counts{Deleted: 1})
}

func TestVerifySaysWhatItLeavesUnchecked(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.linkedFleet()
	w.put("@ships/0", `{"n":7}`)
	for _, indices := range []string{"", "@shisp"} {
		none := w.channel("fleet", indices).verify()
		require.ErrorIs(t, none.err, eserr.ErrInvalid)
		assert.Equal(t, adapter.Failed, none.State)
		assert.Contains(t, none.Error, "none of the channel's 3 known records")
	}
	w.channel("fleet", "@planets:planet").verify().is(counts{InSync: 1}).says(w.x(`2 known records of "@ships" were not checked`))
	fleet.verify().is(counts{InSync: 2, Different: 1}, counts{InSync: 1}).quietly()
	w.channel("fleet", "@ships:starship, @planets:planet", withApply(nil)).verify().says("1 known links were not checked")
}

func TestVerifySaysWhatAnAliasHides(t *testing.T) {
	w := newWorld(t)
	w.fill("@all", 2)
	w.do(http.MethodPut, "/@all/_alias/@small", `{"filter":{"range":{"n":{"lt":2}}}}`)
	fleet := w.channel("fleet", "@small")
	fleet.publish().is(counts{Created: 2})
	w.put("@all/0", `{"n":50}`)
	fleet.verify().is(counts{InSync: 1}).says(w.x(`known records of "@small" were not checked`))
	w.put("@all/1", `{"n":50}`)
	require.ErrorIs(t, fleet.verify().err, eserr.ErrInvalid)
}
