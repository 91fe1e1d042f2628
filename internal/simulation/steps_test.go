package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

func locator(path string) mapping.Locator {
	index, id, _ := strings.Cut(path, "/")
	return mapping.Locator{Index: index, ID: id}
}

// edited applies the words that are name=value. An empty value removes the name.
func edited(v values, edits words) values {
	v = v.with("", "")
	for _, edit := range edits {
		if name, value, isEdit := strings.Cut(edit, "="); isEdit {
			v = v.with(name, value)
		}
	}
	return v
}

// step carries out one line of a history. A step whose subject is not there does nothing, so that a
// history stays valid as it is shrunk. docs/contributing/simulation.md lists the steps.
func (w *world) step(line string) {
	if w.trace != nil {
		fmt.Fprintln(w.trace, line)
	}
	meanwhile := strings.Split(line, " | ")
	step := words(strings.Fields(meanwhile[0]))
	switch verb, rest := step[0], step[1:]; verb {
	case publish, softRefresh, hardRefresh, reset, verifying:
		w.runStep(step, meanwhile[1:])
	case "settle":
		w.settle()
	case "lose-ledger":
		w.ledgers[rest[0]] = threadtest.NewLedger()
		w.oracle.lostLedger(w.channel(rest[0]), w.now)
	case "list", "unlist":
		if c, index := w.channel("a"), w.prefix+"a-ship2"; w.setup.has("second") {
			if c.listed[index] = true; verb == "unlist" {
				delete(c.listed, index)
			}
		}
	case "widen", "narrow":
		c := w.channel(rest[0])
		index := c.indexFor(w.prefix + "part")
		c.shapes[index] = shape{w.prefix + "part", values(c.shapes[index].fields).with("z", map[string]string{"widen": "z"}[verb])}
		w.oracle.reshaped(c, index, w.now)
	case "subscribe", "unsubscribe":
		w.subscribe(subscription{rest[0], rest[1]}, verb == "subscribe")
	case "born", "item", "delete-item", "link", "unlink":
		w.changeThread(nil, func(ctx context.Context) { must(w.threadStep(ctx, verb, rest)) })
	default:
		w.clusterStep(verb, rest)
	}
}

func (w *world) threadStep(ctx context.Context, verb string, rest words) error {
	subject, exists := w.now.items[rest[0]]
	switch {
	case verb == "born":
		subject.ID, subject.Name, subject.Owner, subject.Shapes = rest[0], rest[0], bornItems[rest[0]], strings.Split(rest[1], ",")
	case !exists:
		return nil
	case verb == "delete-item":
		return w.store.Delete(ctx, rest[0])
	case verb == "unlink":
		return w.store.Unlink(ctx, mapping.Link{Source: rest[0], Name: rest[1], Target: rest[2]})
	case verb == "link":
		if _, exists := w.now.items[rest[2]]; !exists {
			return nil
		}
		return w.store.Put(ctx, nil, mapping.Link{Source: rest[0], Name: rest[1], Target: rest[2]})
	}
	subject.Properties = json.RawMessage(edited(subject.values, rest).String())
	return w.store.Put(ctx, []mapping.Item{subject.Item})
}

func (w *world) clusterStep(verb string, rest words) {
	at := locator(rest[0])
	switch verb {
	case "doc":
		if w.now.documents[at] != nil || isNativeID(at.ID) {
			w.put(at, edited(w.now.documents[at], rest).String())
		}
	case "fill":
		for n := range 12 {
			w.put(mapping.Locator{Index: at.Index, ID: fmt.Sprint("d", 10+n)}, edited(nil, rest).String())
		}
	case "delete-doc":
		w.remove(at)
	case "entry":
		w.put(at, string(got(json.Marshal(relationEntry{Source: locator(rest[1]), Name: rest[2], Target: locator(rest[3])}))))
	case "garble":
		w.put(at, `{"relationExternalName":"r"}`)
	case "delete-entries":
		entries := w.channel(rest[0]).named(w.now)[mapping.Link{Source: rest[1], Name: rest[2], Target: rest[3]}]
		slices.SortFunc(entries, func(a, b mapping.Locator) int { return strings.Compare(a.ID, b.ID) })
		for n, entry := range entries {
			if n == 0 || !rest.has("one") {
				w.remove(entry)
			}
		}
	case "searchable":
		w.send(nil, http.MethodPost, "/"+at.Index+"/_refresh", nil)
	case "empty":
		for _, document := range keysOf(w.now.documents) {
			if document.Index == at.Index {
				w.remove(document)
			}
		}
	case "drop", "recreate", "snapshot", "swap", "rollback", "restart":
		w.indexStep(verb, at.Index, rest)
	default:
		panic("no such step: " + verb)
	}
}

func (w *world) put(at mapping.Locator, source string) {
	w.create(at.Index)
	for _, a := range w.running {
		if a.channel.covers(at) {
			a.raced[a.channel.recordAt(at).itemID] = true // Even the same content takes a new sequence number.
		}
	}
	delete(w.oracle.hidByRun, at)
	delete(w.oracle.older, at)
	w.oracle.usedNumber(at, false, w.now)
	for _, c := range w.channels {
		w.oracle.blurred[at] = w.oracle.blurred[at] || c.covers(at) && w.oracle.interrupted[c.name]
	}
	if w.piped(at.Index) {
		source = parseValues([]byte(source)).with(memserver.Added, "true").String()
	}
	w.send(nil, http.MethodPost, "/_bulk", fmt.Appendf(nil, "{\"index\":{\"_index\":%q,\"_id\":%q,\"pipeline\":\"_none\"}}\n%s\n", at.Index, at.ID, source))
}

func (w *world) remove(at mapping.Locator) {
	w.oracle.usedNumber(at, true, w.now)
	w.send(nil, http.MethodPost, "/_bulk", fmt.Appendf(nil, "{\"delete\":{\"_index\":%q,\"_id\":%q}}\n", at.Index, at.ID))
}
