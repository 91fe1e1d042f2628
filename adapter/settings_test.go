package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

func (w *world) withOwnIndices(control, relations string) func(*adapter.Config) {
	return func(config *adapter.Config) {
		config.ControlIndex, config.RelationsIndex = w.Expand(control), w.Expand(relations)
	}
}

func TestAChannelWithLinksKeepsItsRelationsIndex(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Do(http.MethodPut, "/@other", "")
	astray := w.Channel("fleet", "@ships:starship, @planets:planet", w.withOwnIndices("@control", "@other"))
	for _, refused := range []result{astray.Publish(), astray.Refresh(), astray.Verify(), astray.Reset()} {
		require.ErrorIs(t, refused.Err, eserr.ErrInvalid)
		assert.Contains(t, refused.Error, w.Expand(`relations index "@relations", so it cannot use "@other"`))
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))

	servertest.Reindex(t, w.Server, w.Expand("@relations"), w.Expand("@other"))
	w.Do(http.MethodDelete, "/@relations", "")
	w.Do(http.MethodPut, "/@other/_alias/@relations", "")
	fleet.Publish().Is(three, counts{Unchanged: 1}).Quietly()
}

func TestAChannelWithCopiesKeepsItsControlIndex(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	refused := w.Channel("shop", "", w.withOwnIndices("@other", "@relations")).Refresh()
	require.ErrorIs(t, refused.Err, eserr.ErrInvalid)
	assert.Contains(t, refused.Error, w.Expand(`control index "@control", so it cannot use "@other"`))

	servertest.Reindex(t, w.Server, w.Expand("@control"), w.Expand("@other"))
	w.Do(http.MethodDelete, "/@control", "")
	w.Do(http.MethodPut, "/@other/_alias/@control", "")
	shop.Verify().Is(counts{InSync: 1}).Quietly()
	shop.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: 1}).Quietly()
	assert.Empty(t, w.Documents("@other"))
}

func TestAChannelWithNoEntriesMayRenameItsOwnIndices(t *testing.T) {
	w := newWorld(t)
	w.fleet()
	w.Channel("fleet", "@ships:starship", w.withOwnIndices("@copies", "@links")).Publish().Is(counts{Unchanged: 1}).Quietly()
}

func TestAnIndexListedWithAnotherShapeIsWarnedOfOnce(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	renamed := w.Channel("fleet", "@ships:vessel")
	renamed.Publish().Is(counts{Updated: 1}).Says(`had the shape "starship" and now has "vessel"`)
	assert.Equal(t, []string{"starship", "vessel"}, w.Item(id).Shapes)
	renamed.Publish().Is(counts{Unchanged: 1}).Quietly()
}
