package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

// hidden is the value of x that a filtered alias leaves out.
const hidden = `"hidden"`

// snapshot is an index as it once was. The disk is nil on a real server.
type snapshot struct {
	sides
	disk *memserver.Server
}

// nameOf gives the name that the channels know a concrete index by.
func nameOf(concrete string) string {
	name, _, _ := strings.Cut(concrete, ".v")
	return name
}

func (w *world) aliased(index string) bool {
	return (w.setup.has("aliased") || w.setup.has("filtered")) && (index == w.prefix+"a-ship" || index == w.prefix+"m-ship")
}

func (w *world) piped(index string) bool {
	return w.setup.has("piped") && (index == w.prefix+"a-part" || index == w.prefix+"m-ship")
}

func (w *world) concrete(index string) string { return cmp.Or(w.behind[index], index) }

func (w *world) create(index string) {
	if !w.exists(index) {
		w.makeIndex(index)
	}
}

// makeIndex makes an index, or a new one for an alias, which it swaps.
func (w *world) makeIndex(index string) {
	settings, actions := w.indexSettings(), ""
	if w.piped(index) {
		settings = fmt.Sprintf(`{"default_pipeline":%q,%s`, w.prefix+"astray", settings[1:])
	}
	if old := w.behind[index]; old != "" {
		actions = fmt.Sprintf(`{"remove":{"index":%q,"alias":%q}},`, old, index)
	}
	if w.aliased(index) {
		w.swaps++
		w.behind[index] = fmt.Sprint(index, ".v", w.swaps)
	}
	w.send(nil, http.MethodPut, "/"+w.concrete(index), []byte(`{"settings":`+settings+`}`))
	if !w.aliased(index) {
		return
	}
	filter := ""
	if w.setup.has("filtered") {
		filter = `,"filter":{"bool":{"must_not":{"terms":{"x.keyword":[` + hidden + `]}}}}`
	}
	w.send(nil, http.MethodPost, "/_aliases", fmt.Appendf(nil, `{"actions":[%s{"add":{"index":%q,"alias":%q%s}}]}`, actions, w.behind[index], index, filter))
}

// breakIndex lets do replace what an index holds, and tells the oracle of the break.
func (w *world) breakIndex(index string, do func()) {
	before := w.now.clone()
	for _, a := range w.running {
		a.excused, a.replaced = true, true
	}
	do()
	w.oracle.broke(index, before, w.now)
}

func (w *world) forget(index string) {
	maps.DeleteFunc(w.now.documents, func(at mapping.Locator, _ values) bool { return at.Index == index })
	maps.DeleteFunc(w.now.relations, func(at mapping.Locator, _ relationEntry) bool { return at.Index == index })
}

// drop leaves an alias on an empty index.
func (w *world) drop(index string) {
	w.change(nil, func() {
		if w.forget(index); w.aliased(index) {
			w.makeIndex(index)
		} else {
			w.send(nil, http.MethodDelete, "/"+index, nil)
		}
	})
}

// recreate loads a new index under the same name with some documents, each edited, so that old sequence
// numbers come to stand for other content.
func (w *world) recreate(index string, from sides, edits words) {
	w.drop(index)
	w.create(index)
	for _, at := range keysOf(from.documents) {
		if at.Index == index && !edits.has("empty") {
			w.put(at, edited(from.documents[at], edits).String())
		}
	}
}

// older is the index at its snapshot. It leaves out the copies that have gone since, which no run could
// tell from new documents.
func (w *world) older(index string) (s snapshot, whole bool) {
	s, whole = w.snapshots[index]
	if !whole {
		return snapshot{sides: w.now.clone()}, false
	}
	s.sides = s.clone()
	for at := range s.documents {
		if entry, claimed := w.now.claim(at); at.Index == index && !isNativeID(at.ID) && (!claimed || entry.Pending) && !w.channel("m").covers(at) {
			delete(s.documents, at)
			whole = false
		}
	}
	return s, whole
}

func (w *world) indexStep(verb, index string, edits words) {
	memory, simulated := w.server.(*memserver.Server)
	switch old, whole := w.older(index); {
	case verb == "drop":
		w.breakIndex(index, func() { w.drop(index) })
	case verb == "recreate":
		w.breakIndex(index, func() { w.recreate(index, w.now.clone(), edits) })
	case verb == "swap":
		w.breakIndex(index, func() { w.recreate(index, old.sides, nil) })
	case verb == "snapshot":
		taken := snapshot{sides: w.now.clone()}
		if simulated {
			taken.disk = memory.Clone()
		}
		w.snapshots[index] = taken
	case verb == "restart" && simulated:
		memory.Restart(index, memory)
	case verb == "rollback" && simulated && whole && memory.Restart(index, old.disk):
		w.breakIndex(index, func() { w.change(nil, func() { w.putBack(index, old.sides) }) })
		w.oracle.sinceRollback[index] = nil
	}
}

func (w *world) putBack(index string, old sides) {
	w.forget(index)
	for at, document := range old.documents {
		if at.Index == index {
			w.now.documents[at] = document
		}
	}
}

// clearObstacles ends what keeps the sides from agreeing for good. A document that the channel itself has
// taken out of an alias comes back only by an edit to its item.
func (w *world) clearObstacles() {
	for _, obstacle := range []string{memserver.Astray, hidden} {
		for _, id := range keysOf(w.now.items) {
			for _, property := range keysOf(w.now.items[id].values) {
				if w.now.items[id].values[property] == obstacle {
					w.step(fmt.Sprintf(`item %s %s="cleared"`, id, property))
				}
			}
		}
		for _, at := range keysOf(w.now.documents) {
			for _, field := range keysOf(w.now.documents[at]) {
				if w.now.documents[at][field] == obstacle && (obstacle != hidden || !w.oracle.hidByRun[at]) {
					w.put(at, w.now.documents[at].with(field, `"cleared"`).String())
				}
			}
		}
	}
}
