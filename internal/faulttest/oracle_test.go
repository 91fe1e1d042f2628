//go:build unix

package faulttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// facts describes both sides, with a line for each document, item, entry and link, so a duplicate shows.
type facts []string

func (f *facts) add(kind string, details ...any) { *f = append(*f, kind+" "+fmt.Sprintln(details...)) }

func (w *world) text(f facts) string {
	return strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(f)), ""), w.Prefix, "")
}

// requireState requires that both sides hold these facts, and names only those that differ.
func (w *world) requireState(want string, exceptKinds ...string) {
	w.t.Helper()
	surplus := map[string]int{}
	for line := range strings.Lines(w.observe()) {
		surplus[line]++
	}
	for line := range strings.Lines(want) {
		surplus[line]--
	}
	var differences []string
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if kind, _, _ := strings.Cut(line, " "); surplus[line] != 0 && !slices.Contains(exceptKinds, kind) {
			differences = append(differences, fmt.Sprintf("%+d %s", surplus[line], line))
		}
	}
	if len(differences) > 0 {
		w.t.Fatalf("the sides have too much (+) or too little (-):\n%s", strings.Join(differences, ""))
	}
}

func (w *world) sortedKeys(object json.RawMessage) string {
	var members map[string]json.RawMessage
	require.NoError(w.t, json.Unmarshal(object, &members))
	text, err := json.Marshal(members)
	require.NoError(w.t, err)
	return string(text)
}

// observe reads both sides without the channel's help.
func (w *world) observe() string {
	w.server.Do(w.t, http.MethodPost, w.Prefix+"*/_refresh", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				Index  string          `json:"_index"`
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			} `json:"hits"`
		} `json:"hits"`
	}
	require.NoError(w.t, json.Unmarshal(w.server.Do(w.t, http.MethodGet, w.Prefix+"*/_search?size=1000&allow_partial_search_results=false", ""), &reply))
	var seen facts
	for _, hit := range reply.Hits.Hits {
		var entry struct {
			Locator, SourceLocator, TargetLocator mapping.Locator
			ItemID, RelationExternalName          string
			Pending                               bool
		}
		require.NoError(w.t, json.Unmarshal(hit.Source, &entry))
		switch hit.Index {
		case w.Prefix + controlIndex:
			seen.add("control", entry.Locator, entry.ItemID, entry.Pending)
		case w.Prefix + relationsIndex:
			seen.add("entry", entry.RelationExternalName, entry.SourceLocator, entry.TargetLocator)
		default:
			seen.add("document", mapping.Locator{Index: hit.Index, ID: hit.ID}, w.sortedKeys(hit.Source))
		}
	}
	for item, err := range w.store.All(w.t.Context()) {
		require.NoError(w.t, err)
		seen.add("item", item.ID, item.Owner, w.sortedKeys(item.Properties))
		from, err := w.store.Links(w.t.Context(), item.ID)
		require.NoError(w.t, err)
		for _, l := range from {
			seen.add("link", l)
		}
	}
	return w.text(seen)
}

func (w *world) expected(op operation) string {
	var want facts
	for _, r := range w.records {
		if side := r.after(op).inIndex(); side != absent {
			want.add("document", w.locator(r), r.content(side))
		}
		if side := r.after(op).inThread(); side != absent {
			want.add("item", w.itemID(r), w.item(r, side).Owner, r.content(side))
		}
		if r.controlled(op) {
			want.add("control", w.locator(r), r.id, false)
		}
	}
	for _, l := range w.links {
		if l.after(op).inIndex() != absent {
			want.add("entry", l.name, w.locator(recordNamed(l.source)), w.locator(recordNamed(l.target)))
		}
		if l.after(op).inThread() != absent {
			want.add("link", w.threadLink(l))
		}
	}
	return w.text(want)
}

// requireAfter requires that both sides are as an operation leaves them, and that it reported every loss.
func (w *world) requireAfter(op operation, exceptKinds ...string) {
	w.t.Helper()
	w.requireState(w.expected(op), exceptKinds...)
	require.Empty(w.t, w.unreported(op))
}

func (w *world) requireUntouched() {
	w.t.Helper()
	w.requireState(w.expected(verifyAll))
}

// unreported lists what an operation overwrites or deletes, but neither logged nor, in a conflict, kept.
func (w *world) unreported(op operation) (missing []string) {
	logged, kept := w.loggedWrites(), w.keptValues()
	for _, r := range w.records {
		for side, of := range map[verify.Side]func(sides) string{verify.Index: sides.inIndex, verify.Thread: sides.inThread} {
			before, after := of(r.before), of(r.after(op))
			for i := 0; before != absent && i < len(before); i++ {
				if after != absent && after[i] == before[i] {
					continue
				}
				value := r.value(i, before[i])
				if !strings.Contains(logged[side], value) {
					missing = append(missing, value+" is not in the log")
				}
				if r.before == "D0/T0" && i == 0 && !strings.Contains(kept, value) {
					missing = append(missing, value+" is not among the conflicts")
				}
			}
		}
	}
	for _, l := range w.links {
		for side, of := range map[verify.Side]func(sides) string{verify.Index: sides.inIndex, verify.Thread: sides.inThread} {
			if of(l.before) != absent && of(l.after(op)) == absent && !strings.Contains(logged[side], `"name":"`+l.name+`"`) {
				missing = append(missing, "the link "+l.name+" is not in the log")
			}
		}
	}
	return missing
}

// vanished lists the values that are neither on a side nor in the log, whichever operations have run.
func (w *world) vanished() (values []string) {
	logged := w.loggedWrites()
	everywhere := w.observe() + logged[verify.Index] + logged[verify.Thread]
	for _, r := range w.records {
		for _, side := range []string{r.before.inIndex(), r.before.inThread()} {
			for i := 0; side != absent && i < len(side); i++ {
				if value := r.value(i, side[i]); !strings.Contains(everywhere, value) {
					values = append(values, value)
				}
			}
		}
	}
	return values
}

// loggedWrites gives the whole lines of the item log that announce a write, by the side written.
func (w *world) loggedWrites() map[verify.Side]string {
	log, err := os.ReadFile(w.LogFile)
	require.NoError(w.t, err)
	logged := map[verify.Side]string{}
	for line := range strings.Lines(string(log)) {
		var entry verify.Entry
		if json.Unmarshal([]byte(line), &entry) == nil {
			logged[entry.Written] += line
		}
	}
	return logged
}

func (w *world) keptValues() (kept string) {
	channel, err := adapter.New(w.config(nil))
	require.NoError(w.t, err)
	for conflict, err := range channel.Conflicts(w.t.Context()) {
		require.NoError(w.t, err)
		kept += string(conflict.Lost)
	}
	return kept
}

func TestTheChecksCanFail(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setting{})
	w.requireUntouched()
	for _, op := range writingOperations {
		require.NotEqual(t, w.expected(op), w.observe())
	}
	require.Contains(t, w.unreported(hardRefresh), "(clash 0 D) is not among the conflicts")

	_, err := run(t.Context(), hardRefresh, w.config(w.server), adapter.Options{})
	require.NoError(t, err)
	w.requireState(w.expected(hardRefresh))
	require.Subset(t, w.unreported(hardRefresh), []string{"(clash 0 D) is not in the log", "the link link-deleted is not in the log"})
	require.Contains(t, w.vanished(), "(clash 0 D)")
}
