package adapter_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
)

func asMirror(config *adapter.Config) { config.Mirror, config.Thread = config.Thread, nil }

func TestAMirrorMakesItsIndexEqualToTheThread(t *testing.T) {
	w := newWorld(t)
	w.fill("@search", 3)
	w.add("0", "site", `{"n":0}`, "product")
	w.add("1", "site", `{"n":10}`, "product")
	w.add("new", "site", `{"n":5}`, "product")
	mirror := w.channel("site", "@search:product", asMirror)
	mirror.verify().is(counts{InSync: 1, Different: 1, OnlyInIndex: 1, OnlyInThread: 1})
	mirror.refresh().is(counts{Unchanged: 1, Updated: 1, Deleted: 1, Created: 1}).quietly()
	want := sources{"0": `{"n":0}`, "1": `{"n":10}`, "new": `{"n":5}`}
	assert.Equal(t, want, w.documents("@*"))

	w.put("@search/0", `{"n":0,"drift":1}`)
	w.put("@search/orphan", `{}`)
	w.remove("@search/1")
	w.add("new", "site", `{"n":5}`, "draft")
	drift := mirror.refresh().is(counts{Updated: 1, Deleted: 2, Created: 1}).says(`shape "draft" get no document`)
	assert.Empty(t, drift.FullReason)
	delete(want, "new")
	assert.Equal(t, want, w.documents("@*"))

	for _, refused := range []result{mirror.publish(), mirror.soft(), mirror.reset(), w.channel("site", "@search:product").publish()} {
		require.ErrorIs(t, refused.err, eserr.ErrInvalid)
		assert.Contains(t, refused.Error, "mirror")
	}
}

func TestAMirrorsFirstRunIsGuardedToo(t *testing.T) {
	w := newWorld(t)
	w.fill("@search", 11)
	require.ErrorIs(t, w.channel("site", "@search:product", asMirror).refresh().err, eserr.ErrMassDelete)
	assert.Len(t, w.documents("@search"), 11)
}
