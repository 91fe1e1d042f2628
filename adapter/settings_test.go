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
		config.ControlIndex, config.RelationsIndex = w.x(control), w.x(relations)
	}
}

func TestAChannelWithLinksKeepsItsRelationsIndex(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.do(http.MethodPut, "/@other", "")
	astray := w.channel("fleet", "@ships:starship, @planets:planet", w.withOwnIndices("@control", "@other"))
	for _, refused := range []result{astray.publish(), astray.refresh(), astray.verify(), astray.reset()} {
		require.ErrorIs(t, refused.err, eserr.ErrInvalid)
		assert.Contains(t, refused.Error, w.x(`relations index "@relations", so it cannot use "@other"`))
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))

	servertest.Reindex(t, w.server, w.x("@relations"), w.x("@other"))
	w.do(http.MethodDelete, "/@relations", "")
	w.do(http.MethodPut, "/@other/_alias/@relations", "")
	fleet.publish().is(three, counts{Unchanged: 1}).quietly()
}

func TestAChannelWithCopiesKeepsItsControlIndex(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	refused := w.channel("shop", "", w.withOwnIndices("@other", "@relations")).refresh()
	require.ErrorIs(t, refused.err, eserr.ErrInvalid)
	assert.Contains(t, refused.Error, w.x(`control index "@control", so it cannot use "@other"`))

	servertest.Reindex(t, w.server, w.x("@control"), w.x("@other"))
	w.do(http.MethodDelete, "/@control", "")
	w.do(http.MethodPut, "/@other/_alias/@control", "")
	shop.verify().is(counts{InSync: 1}).quietly()
	shop.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: 1}).quietly()
	assert.Empty(t, w.documents("@other"))
}

func TestAChannelWithNoEntriesMayRenameItsOwnIndices(t *testing.T) {
	w := newWorld(t)
	w.fleet()
	w.channel("fleet", "@ships:starship", w.withOwnIndices("@copies", "@links")).publish().is(counts{Unchanged: 1}).quietly()
}

func TestAnIndexListedWithAnotherShapeIsWarnedOfOnce(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	renamed := w.channel("fleet", "@ships:vessel")
	renamed.publish().is(counts{Updated: 1}).says(`had the shape "starship" and now has "vessel"`)
	assert.Equal(t, []string{"starship", "vessel"}, w.item(id).Shapes)
	renamed.publish().is(counts{Unchanged: 1}).quietly()
}
