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
	w.Fill("@search", 3)
	w.Add("0", "site", `{"n":0}`, "product")
	w.Add("1", "site", `{"n":10}`, "product")
	w.Add("new", "site", `{"n":5}`, "product")
	mirror := w.Channel("site", "@search:product", asMirror)
	mirror.Verify().Is(counts{InSync: 1, Different: 1, OnlyInIndex: 1, OnlyInThread: 1})
	mirror.Refresh().Is(counts{Unchanged: 1, Updated: 1, Deleted: 1, Created: 1}).Quietly()
	want := sources{"0": `{"n":0}`, "1": `{"n":10}`, "new": `{"n":5}`}
	assert.Equal(t, want, w.Documents("@*"))

	w.Put("@search/0", `{"n":0,"drift":1}`)
	w.Put("@search/orphan", `{}`)
	w.Remove("@search/1")
	w.Add("new", "site", `{"n":5}`, "draft")
	drift := mirror.Refresh().Is(counts{Updated: 1, Deleted: 2, Created: 1}).Says(`shape "draft" get no document`)
	assert.Empty(t, drift.FullReason)
	delete(want, "new")
	assert.Equal(t, want, w.Documents("@*"))

	for _, refused := range []result{mirror.Publish(), mirror.Soft(), mirror.Reset(), w.Channel("site", "@search:product").Publish()} {
		require.ErrorIs(t, refused.Err, eserr.ErrInvalid)
		assert.Contains(t, refused.Error, "mirror")
	}
}

func TestAMirrorsFirstRunIsGuardedToo(t *testing.T) {
	w := newWorld(t)
	w.Fill("@search", 11)
	require.ErrorIs(t, w.Channel("site", "@search:product", asMirror).Refresh().Err, eserr.ErrMassDelete)
	assert.Len(t, w.Documents("@search"), 11)
}
