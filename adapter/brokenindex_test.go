package adapter_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

const (
	indexBroke  = "was replaced, restored or rolled back"
	threadBroke = "the thread was replaced or restored"
)

func (w *world) moveAlias(alias, from, to string) {
	w.t.Helper()
	w.do(http.MethodPost, "/_aliases", fmt.Sprintf(`{"actions":[{"remove":{"index":%q,"alias":%q}},{"add":{"index":%q,"alias":%[2]q}}]}`, from, alias, to))
}

// aheadOfItsCopy has eight ships under an alias, two edits and a new item synced since the index was copied.
func (w *world) aheadOfItsCopy() *channel {
	w.t.Helper()
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.fill("@v1", 8)
	w.fill("@v2", 8)
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	return fleet
}

func (w *world) syncTwoEditsAndAnItem(fleet *channel) {
	w.t.Helper()
	w.edit(w.id("@ships/0"), `{"n":100}`)
	w.edit(w.id("@ships/1"), `{"n":101}`)
	w.add("born", "fleet", `{"n":102}`, "starship")
	fleet.soft().is(counts{Created: 1, Updated: 2, Unchanged: 6}).quietly()
}

func (w *world) requireTwoEditsAndAnItem() {
	w.t.Helper()
	require.Equal(w.t, []string{`{"n":100}`, `{"n":101}`, `{"n":102}`},
		[]string{w.properties(w.id("@ships/0")), w.properties(w.id("@ships/1")), w.properties("born")})
}

// survivesTheBreak runs the timer on an index that has lost what syncTwoEditsAndAnItem wrote, and then takes the way on.
func (w *world) survivesTheBreak(fleet *channel, others int64) {
	w.t.Helper()
	fleet.publish().is(counts{Skipped: 3, Unchanged: others}).says(indexBroke).says("hard refresh")
	fleet.soft().is(counts{Created: 1, Skipped: 2, Unchanged: others}).says(indexBroke)
	fleet.publish().is(counts{Skipped: 2, Unchanged: others + 1}).says(indexBroke)
	w.requireTwoEditsAndAnItem()
	require.Empty(w.t, fleet.lost())

	fleet.refresh().is(counts{Updated: 2, Conflicts: 2, Unchanged: others + 1})
	assert.ElementsMatch(w.t, []string{"n index 0", "n index 1"}, fleet.lost())
	fleet.verify().is(counts{InSync: others + 3}).quietly()
	w.requireTwoEditsAndAnItem()
	w.put("@ships/0", `{"n":200}`)
	fleet.publish().is(counts{Updated: 1, Unchanged: others + 2}).quietly()
}

func TestAnAliasSwappedToAnOlderCopyUndoesNothing(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.moveAlias("@ships", "@v1", "@v2")
	fleet.publish(adapter.PublishOptions{DryRun: true}).is(counts{Skipped: 3, Unchanged: 6}).says(indexBroke)
	fleet.publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{"born", w.id("@ships/0")}}}).is(counts{Skipped: 2})
	w.survivesTheBreak(fleet, 6)
}

func TestAnAliasThatIsMissingBetweenTwoIndicesUndoesNothing(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.do(http.MethodDelete, "/@v1", "")
	fleet.publish().is(counts{Skipped: 9})
	w.do(http.MethodPut, "/@v2/_alias/@ships", "")
	w.survivesTheBreak(fleet, 6)
}

func TestASwapThatLosesNothingIsQuiet(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	for id, source := range w.documents("@v1") {
		w.put("@v2/"+id, source)
	}
	w.moveAlias("@ships", "@v1", "@v2")
	w.edit("born", `{"n":7}`)
	fleet.publish().is(counts{Skipped: 1, Unchanged: 8}).quietly()
	w.remove("@ships/3")
	fleet.publish().is(counts{Deleted: 1, Skipped: 1, Unchanged: 7}).quietly()
	fleet.soft().is(counts{Updated: 1, Unchanged: 7}).quietly()
}

func TestOverwriteTakesTheNewIndexAndKeepsWhatThatCosts(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.remove("@v2/7")
	w.moveAlias("@ships", "@v1", "@v2")
	fleet.publish().is(counts{Skipped: 4, Unchanged: 5})
	fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 2, Deleted: 1, Conflicts: 3, Skipped: 1, Unchanged: 5})
	assert.ElementsMatch(t, []string{"n thread 100", "n thread 101", `thread {"n":7}`}, fleet.lost())
	fleet.soft().is(counts{Created: 1, Unchanged: 7})
	fleet.verify().is(counts{InSync: 8}).quietly()
}

func TestASnapshotRestoredOverAnIndexUndoesNothing(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 8)
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 8})
	w.do(http.MethodPut, "/_snapshot/@backups", `{"type":"fs","settings":{"location":"@backups"}}`)
	t.Cleanup(func() { w.do(http.MethodDelete, "/_snapshot/@backups", "") })
	w.do(http.MethodPut, "/_snapshot/@backups/first?wait_for_completion=true", `{"indices":"@ships","include_global_state":false}`)
	w.syncTwoEditsAndAnItem(fleet)
	w.do(http.MethodPost, "/@ships/_close", "")
	w.do(http.MethodPost, "/_snapshot/@backups/first/_restore?wait_for_completion=true", "")
	w.survivesTheBreak(fleet, 6)
}

func (w *world) uuidOf(index string) []byte {
	var reply map[string]struct {
		Settings struct{ Index struct{ UUID string } }
	}
	require.NoError(w.t, json.Unmarshal(w.do(http.MethodGet, "/"+index+"/_settings", ""), &reply))
	return []byte(reply[w.x(index)].Settings.Index.UUID)
}

var nodeProcess = regexp.MustCompile(`"ephemeral_id":"`)

// restarted makes the node look like a new process.
func restarted(call *faultproxy.Call) {
	reply := call.Forward()
	reply.Body = nodeProcess.ReplaceAll(reply.Body, []byte(`"ephemeral_id":"next`))
}

// rollBack leaves "@ships" as load made it, under its old uuid, as a disk that is put back does.
func (w *world) rollBack(load func(), hook faultproxy.Hook) {
	old := w.uuidOf("@ships")
	w.do(http.MethodDelete, "/@ships", "")
	load()
	fresh := w.uuidOf("@ships")
	w.proxy.SetHook(func(call *faultproxy.Call) {
		reply := call.Forward()
		if reply.Body = bytes.ReplaceAll(reply.Body, fresh, old); hook != nil && call.Is("", "_search_shards") {
			hook(call)
		}
	})
}

func TestWritesThatTheServerLostAreNoticed(t *testing.T) {
	for _, c := range []struct {
		shards, later int64
		hook          faultproxy.Hook
	}{{1, 0, nil}, {1, 3, restarted}, {1, 20, nil}, {3, 20, restarted}} {
		t.Run(fmt.Sprintf("%d shards, %d later writes", c.shards, c.later), func(t *testing.T) {
			w := newWorld(t)
			load := func() {
				w.do(http.MethodPut, "/@ships", fmt.Sprintf(`{"settings":{"number_of_shards":%d}}`, c.shards))
				w.fill("@ships", 8)
			}
			load()
			fleet := w.channel("fleet", "@ships:starship")
			fleet.publish().is(counts{Created: 8})
			w.syncTwoEditsAndAnItem(fleet)
			w.rollBack(load, c.hook)
			for n := range c.later {
				w.put(fmt.Sprint("@ships/later", n), `{"n":1}`)
			}
			for _, dryRun := range []bool{true, false} {
				fleet.publish(adapter.PublishOptions{DryRun: dryRun}).is(counts{Created: c.later, Skipped: 3, Unchanged: 6}).says(indexBroke)
			}
			w.survivesTheBreak(fleet, 6+c.later)
		})
	}
}

func TestALostCreateIsNoDeleteThoughNoCheckpointCoversIt(t *testing.T) {
	w := newWorld(t)
	load := func() { w.fill("@ships", 3) }
	load()
	fleet := w.channel("fleet", "@ships:starship")
	w.add("born", "fleet", `{"n":102}`, "starship")
	only := adapter.Options{IDs: []string{"born"}}
	fleet.refresh(adapter.RefreshOptions{Options: only}).is(counts{Created: 1})
	w.rollBack(load, restarted)
	fleet.publish(adapter.PublishOptions{Options: only}).is(counts{Skipped: 1}).says(indexBroke)
	fleet.soft().is(counts{Created: 1, Skipped: 3})
}

func TestALostCreateIsNoDeleteThoughItsNumberShowsNowhere(t *testing.T) {
	w := newWorld(t)
	load := func() { w.fill("@ships", 3) }
	load()
	fleet := w.channel("fleet", "@ships:starship")
	w.add("born", "fleet", `{"n":102}`, "starship")
	fleet.soft().is(counts{Created: 1, Skipped: 3})
	w.rollBack(load, restarted)
	w.put("@ships/0", `{"n":7}`)
	w.put("@ships/0", `{"n":8}`)
	fleet.publish().is(counts{Created: 3, Skipped: 1}).says(indexBroke)
}

func TestAnEditThatARollbackCannotHaveTouchedIsPublished(t *testing.T) {
	w := newWorld(t)
	load := func() { w.fill("@ships", 8) }
	load()
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	w.rollBack(load, restarted)
	w.put("@ships/2", `{"n":-2}`)
	w.remove("@ships/3")
	fleet.publish().is(counts{Updated: 1, Deleted: 1, Skipped: 3, Unchanged: 4})
}

func TestARestartThatLosesNothingIsQuiet(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3,"max_result_window":50}}`)
	w.fill("@ships", 8)
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	w.put("@ships/0", `{"n":7}`)
	w.do(http.MethodPost, "/@ships/_close", "")
	w.do(http.MethodPost, "/@ships/_open?wait_for_active_shards=1", "")
	w.do(http.MethodGet, "/_cluster/health/@ships?wait_for_no_initializing_shards=true&wait_for_status=yellow", "")
	w.proxy.SetHook(restarted)
	w.put("@ships/1", `{"n":7}`)
	w.remove("@ships/born")
	fleet.publish().is(counts{Updated: 2, Deleted: 1, Unchanged: 6}).quietly()
	assert.Empty(t, fleet.publish().is(counts{Unchanged: 8}).FullReason)
}

func TestAnIndexReplacedDuringAPublishCostsNoItem(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 8)
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	var once sync.Once
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_mget") {
			once.Do(func() { w.do(http.MethodDelete, "/@ships", ""); w.fill("@ships", 8) })
		}
	})
	limited := adapter.PublishOptions{Options: adapter.Options{IDs: []string{"born", w.id("@ships/0")}}}
	require.ErrorIs(t, fleet.publish(limited).err, eserr.ErrIndexChanged)
	w.survivesTheBreak(fleet, 6)
}

func TestAReplacedRelationsIndexRemovesNoLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.do(http.MethodDelete, "/@relations", "")
	w.do(http.MethodPut, "/@relations", "")
	for _, dryRun := range []bool{true, false, false} {
		fleet.publish(adapter.PublishOptions{DryRun: dryRun}).is(three, counts{Skipped: 1}).says(indexBroke)
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	fleet.soft().is(three, counts{Created: 1})
	fleet.verify().is(counts{InSync: 3}, counts{InSync: 1}).quietly()
}

func TestWhatADataStreamDropsWithAgeIsNoBreak(t *testing.T) {
	w := newWorld(t)
	servertest.NeedModule(t, w.server, "data-streams")
	w.do(http.MethodPut, "/_index_template/@stream", `{"index_patterns":["@stream"],"data_stream":{}}`)
	t.Cleanup(func() {
		w.do(http.MethodDelete, "/_data_stream/@stream", "")
		w.do(http.MethodDelete, "/_index_template/@stream", "")
	})
	const event = `{"\u0040timestamp":"2020-01-01"}`
	w.do(http.MethodPut, "/@stream/_create/1", event)
	var rollover struct {
		Old string `json:"old_index"`
	}
	require.NoError(t, json.Unmarshal(w.do(http.MethodPost, "/@stream/_rollover", ""), &rollover))
	w.do(http.MethodPut, "/@stream/_create/2", event)
	fleet := w.channel("fleet", "@stream")
	fleet.publish().is(counts{Created: 2})
	w.do(http.MethodDelete, "/"+rollover.Old, "")
	fleet.publish().is(counts{Deleted: 1, Unchanged: 1}).quietly()

	w.do(http.MethodDelete, "/_data_stream/@stream", "")
	w.do(http.MethodPut, "/_data_stream/@stream", "")
	fleet.publish().is(counts{Skipped: 1}).says(indexBroke)
}
