package adapter_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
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
	w.Helper()
	w.Do(http.MethodPost, "/_aliases", fmt.Sprintf(`{"actions":[{"remove":{"index":%q,"alias":%q}},{"add":{"index":%q,"alias":%[2]q}}]}`, from, alias, to))
}

// aheadOfItsCopy has eight ships under an alias, two edits and a new item synced since the index was copied.
func (w *world) aheadOfItsCopy() *channel {
	w.Helper()
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.Fill("@v1", 8)
	w.Fill("@v2", 8)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	return fleet
}

func (w *world) syncTwoEditsAndAnItem(fleet *channel) {
	w.Helper()
	w.Edit(w.ID("@ships/0"), `{"n":100}`)
	w.Edit(w.ID("@ships/1"), `{"n":101}`)
	w.Add("born", "fleet", `{"n":102}`, "starship")
	fleet.Soft().Is(counts{Created: 1, Updated: 2, Unchanged: 6}).Quietly()
}

func (w *world) requireTwoEditsAndAnItem() {
	w.Helper()
	require.Equal(w, []string{`{"n":100}`, `{"n":101}`, `{"n":102}`},
		[]string{w.Properties(w.ID("@ships/0")), w.Properties(w.ID("@ships/1")), w.Properties("born")})
}

// survivesTheBreak runs the timer on an index that has lost what syncTwoEditsAndAnItem wrote, and then takes the way on.
func (w *world) survivesTheBreak(fleet *channel, others int64) {
	w.Helper()
	fleet.Publish().Is(counts{Skipped: 3, Unchanged: others}).Says(indexBroke).Says("hard refresh")
	fleet.Soft().Is(counts{Created: 1, Skipped: 2, Unchanged: others}).Says(indexBroke)
	fleet.Publish().Is(counts{Skipped: 2, Unchanged: others + 1}).Says(indexBroke)
	w.requireTwoEditsAndAnItem()
	require.Empty(w, fleet.Lost())

	settling := fleet.Refresh().Is(counts{Updated: 2, Conflicts: 2, Unchanged: others + 1}).Says("this run settles")
	assert.Len(w, settling.Warnings, 1)
	assert.ElementsMatch(w, []string{"n index 0", "n index 1"}, fleet.Lost())
	fleet.Verify().Is(counts{InSync: others + 3}).Quietly()
	w.requireTwoEditsAndAnItem()
	w.Put("@ships/0", `{"n":200}`)
	fleet.Publish().Is(counts{Updated: 1, Unchanged: others + 2}).Quietly()
}

func TestAnAliasSwappedToAnOlderCopyUndoesNothing(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.moveAlias("@ships", "@v1", "@v2")
	fleet.Publish(adapter.PublishOptions{DryRun: true}).Is(counts{Skipped: 3, Unchanged: 6}).Says(indexBroke)
	fleet.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{"born", w.ID("@ships/0")}}}).Is(counts{Skipped: 2})
	w.survivesTheBreak(fleet, 6)
}

func TestAnAliasThatIsMissingBetweenTwoIndicesUndoesNothing(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.Do(http.MethodDelete, "/@v1", "")
	fleet.Publish().Is(counts{Skipped: 9})
	w.Do(http.MethodPut, "/@v2/_alias/@ships", "")
	w.survivesTheBreak(fleet, 6)
}

func TestASwapThatLosesNothingIsQuiet(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	for id, source := range w.Documents("@v1") {
		w.Put("@v2/"+id, source)
	}
	w.moveAlias("@ships", "@v1", "@v2")
	w.Edit("born", `{"n":7}`)
	fleet.Publish().Is(counts{Skipped: 1, Unchanged: 8}).Quietly()
	w.Remove("@ships/3")
	fleet.Publish().Is(counts{Deleted: 1, Skipped: 1, Unchanged: 7}).Quietly()
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 7}).Quietly()
}

func TestOverwriteTakesTheNewIndexAndKeepsWhatThatCosts(t *testing.T) {
	w := newWorld(t)
	fleet := w.aheadOfItsCopy()
	w.Remove("@v2/7")
	w.moveAlias("@ships", "@v1", "@v2")
	fleet.Publish().Is(counts{Skipped: 4, Unchanged: 5})
	fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 2, Deleted: 1, Conflicts: 3, Skipped: 1, Unchanged: 5})
	assert.ElementsMatch(t, []string{"n thread 100", "n thread 101", `thread {"n":7}`}, fleet.Lost())
	fleet.Soft().Is(counts{Created: 1, Unchanged: 7})
	fleet.Verify().Is(counts{InSync: 8}).Quietly()
}

func TestASnapshotRestoredOverAnIndexUndoesNothing(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 8)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 8})
	w.Do(http.MethodPut, "/_snapshot/@backups", `{"type":"fs","settings":{"location":"@backups"}}`)
	t.Cleanup(func() { w.Do(http.MethodDelete, "/_snapshot/@backups", "") })
	w.Do(http.MethodPut, "/_snapshot/@backups/first?wait_for_completion=true", `{"indices":"@ships","include_global_state":false}`)
	w.syncTwoEditsAndAnItem(fleet)
	w.Do(http.MethodPost, "/@ships/_close", "")
	w.Do(http.MethodPost, "/_snapshot/@backups/first/_restore?wait_for_completion=true", "")
	w.survivesTheBreak(fleet, 6)
}

func (w *world) uuidOf(index string) []byte {
	var reply map[string]struct {
		Settings struct{ Index struct{ UUID string } }
	}
	require.NoError(w, json.Unmarshal(w.Do(http.MethodGet, "/"+index+"/_settings", ""), &reply))
	return []byte(reply[w.Expand(index)].Settings.Index.UUID)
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
	w.Do(http.MethodDelete, "/@ships", "")
	load()
	fresh := w.uuidOf("@ships")
	w.Proxy.SetHook(func(call *faultproxy.Call) {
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
				w.Do(http.MethodPut, "/@ships", fmt.Sprintf(`{"settings":{"number_of_shards":%d}}`, c.shards))
				w.Fill("@ships", 8)
			}
			load()
			fleet := w.Channel("fleet", "@ships:starship")
			fleet.Publish().Is(counts{Created: 8})
			w.syncTwoEditsAndAnItem(fleet)
			w.rollBack(load, c.hook)
			for n := range c.later {
				w.Put(fmt.Sprint("@ships/later", n), `{"n":1}`)
			}
			for _, dryRun := range []bool{true, false} {
				fleet.Publish(adapter.PublishOptions{DryRun: dryRun}).Is(counts{Created: c.later, Skipped: 3, Unchanged: 6}).Says(indexBroke)
			}
			w.survivesTheBreak(fleet, 6+c.later)
		})
	}
}

func TestALostCreateIsNoDeleteThoughNoCheckpointCoversIt(t *testing.T) {
	w := newWorld(t)
	load := func() { w.Fill("@ships", 3) }
	load()
	fleet := w.Channel("fleet", "@ships:starship")
	w.Add("born", "fleet", `{"n":102}`, "starship")
	only := adapter.Options{IDs: []string{"born"}}
	fleet.Refresh(adapter.RefreshOptions{Options: only}).Is(counts{Created: 1})
	w.rollBack(load, restarted)
	fleet.Publish(adapter.PublishOptions{Options: only}).Is(counts{Skipped: 1}).Says(indexBroke)
	fleet.Soft().Is(counts{Created: 1, Skipped: 3})
}

func TestALostCreateIsNoDeleteThoughItsNumberShowsNowhere(t *testing.T) {
	w := newWorld(t)
	load := func() { w.Fill("@ships", 3) }
	load()
	fleet := w.Channel("fleet", "@ships:starship")
	w.Add("born", "fleet", `{"n":102}`, "starship")
	fleet.Soft().Is(counts{Created: 1, Skipped: 3})
	w.rollBack(load, restarted)
	w.Put("@ships/0", `{"n":7}`)
	w.Put("@ships/0", `{"n":8}`)
	fleet.Publish().Is(counts{Created: 3, Skipped: 1}).Says(indexBroke)
}

func (w *world) reopen(index string) {
	w.Helper()
	w.Do(http.MethodPost, "/"+index+"/_close", "")
	w.Do(http.MethodPost, "/"+index+"/_open?wait_for_active_shards=1", "")
	w.Do(http.MethodGet, "/_cluster/health/"+index+"?wait_for_no_initializing_shards=true&wait_for_status=yellow", "")
}

// The node stays the same process here, as when a closed index gets older files, so only its term shows a restart.
func TestLostWritesAreNoticedThoughABusyDocumentHidesTheirNumbers(t *testing.T) {
	load := func(w *world) {
		w.Do(http.MethodPut, "/@ships", `{"aliases":{"@some":{"filter":{"exists":{"field":"n"}}}}}`)
		w.Fill("@ships", 8)
	}
	hide := func(w *world) {
		w.rollBack(func() { load(w); w.reopen("@ships") }, nil)
		for n := range 6 {
			w.Put("@ships/3", fmt.Sprintf(`{"n":%d}`, 50+n))
		}
	}
	for _, name := range []string{"@ships", "@some"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			load(w)
			fleet := w.Channel("fleet", name+":starship")
			fleet.Publish().Is(counts{Created: 8})
			w.Edit(w.ID(name+"/0"), `{"n":100}`)
			w.Add("born", "fleet", `{"n":102}`, "starship")
			w.Put("@ships/new", `{"n":103}`)
			fleet.Publish().Is(counts{Created: 1, Skipped: 2, Unchanged: 7})
			fleet.Soft().Is(counts{Created: 1, Updated: 1, Unchanged: 8})
			fleet.Publish().Is(counts{Unchanged: 10})
			hide(w)
			fleet.Publish().Is(counts{Updated: 1, Skipped: 3, Unchanged: 6}).Says(indexBroke)
			assert.Equal(t, 10, w.ItemCount())
		})
	}
	t.Run("mirror", func(t *testing.T) {
		w := newWorld(t)
		load(w)
		for n := range 8 {
			w.Add(strconv.Itoa(n), "fleet", fmt.Sprintf(`{"n":%d}`, n), "starship")
		}
		fleet := w.Channel("fleet", "@ships:starship", asMirror)
		fleet.Refresh().Is(counts{Unchanged: 8})
		w.Edit("0", `{"n":100}`)
		fleet.Refresh().Is(counts{Updated: 1, Unchanged: 7})
		hide(w)
		fleet.Refresh().Is(counts{Updated: 2, Unchanged: 6})
		w.Put("@ships/0", `{"n":7}`)
		assert.Empty(t, fleet.Refresh().Is(counts{Updated: 1, Unchanged: 7}).FullReason)
	})
}

func TestAnEditThatARollbackCannotHaveTouchedIsPublished(t *testing.T) {
	w := newWorld(t)
	load := func() { w.Fill("@ships", 8) }
	load()
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	w.rollBack(load, restarted)
	w.Put("@ships/2", `{"n":-2}`)
	w.Remove("@ships/3")
	fleet.Publish().Is(counts{Updated: 1, Deleted: 1, Skipped: 3, Unchanged: 4})
}

func TestARestartThatLosesNothingIsQuiet(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3,"max_result_window":50}}`)
	w.Fill("@ships", 8)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	w.Put("@ships/0", `{"n":7}`)
	w.reopen("@ships")
	w.Proxy.SetHook(restarted)
	w.Put("@ships/1", `{"n":7}`)
	w.Remove("@ships/born")
	fleet.Publish().Is(counts{Updated: 2, Deleted: 1, Unchanged: 6}).Quietly()
	assert.Empty(t, fleet.Publish().Is(counts{Unchanged: 8}).FullReason)
}

func TestAnIndexReplacedDuringAPublishCostsNoItem(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 8)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 8})
	w.syncTwoEditsAndAnItem(fleet)
	var once sync.Once
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_mget") {
			once.Do(func() { w.Do(http.MethodDelete, "/@ships", ""); w.Fill("@ships", 8) })
		}
	})
	limited := adapter.PublishOptions{Options: adapter.Options{IDs: []string{"born", w.ID("@ships/0")}}}
	require.ErrorIs(t, fleet.Publish(limited).Err, eserr.ErrIndexChanged)
	w.survivesTheBreak(fleet, 6)
}

func TestAReplacedRelationsIndexRemovesNoLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Do(http.MethodDelete, "/@relations", "")
	w.Do(http.MethodPut, "/@relations", "")
	for _, dryRun := range []bool{true, false, false} {
		fleet.Publish(adapter.PublishOptions{DryRun: dryRun}).Is(three, counts{Skipped: 1}).Says(indexBroke)
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	fleet.Soft().Is(three, counts{Created: 1})
	fleet.Verify().Is(counts{InSync: 3}, counts{InSync: 1}).Quietly()
}

func TestWhatADataStreamDropsWithAgeIsNoBreak(t *testing.T) {
	w := newWorld(t)
	servertest.DeclareStream(t, w.Server, w.Expand("@stream"))
	const event = `{"@timestamp":"2020-01-01"}`
	w.Do(http.MethodPut, "/@stream/_create/1", event)
	var rollover struct {
		Old string `json:"old_index"`
	}
	require.NoError(t, json.Unmarshal(w.Do(http.MethodPost, "/@stream/_rollover", ""), &rollover))
	w.Do(http.MethodPut, "/@stream/_create/2", event)
	fleet := w.Channel("fleet", "@stream")
	fleet.Publish().Is(counts{Created: 2})
	w.Do(http.MethodDelete, "/"+rollover.Old, "")
	fleet.Publish().Is(counts{Deleted: 1, Unchanged: 1}).Quietly()

	w.Do(http.MethodDelete, "/_data_stream/@stream", "")
	w.Do(http.MethodPut, "/_data_stream/@stream", "")
	fleet.Publish().Is(counts{Skipped: 1}).Says(indexBroke)
}
