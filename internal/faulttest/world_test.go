//go:build unix

package faulttest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// patience bounds every wait. It is far above what a starved machine needs, and only turns a hang into a failure.
const patience = time.Minute

// setting chooses among worlds. The zero value has every case, on SQLite and the shared server.
type setting struct {
	postgres bool
	// first leaves only the new records, and a channel that has never run.
	first bool
	// nativeOnly leaves out the copies.
	nativeOnly bool
	// noEntries leaves out the links that are only in the relations index.
	noEntries bool
	server    *estest.Server
	// folder holds the SQLite file and the item log.
	folder string
	// series, if set, lets worlds that follow one another use the same indices. Making them is most of a world's cost.
	series *series
}

type series struct {
	prefix string
	begun  bool
}

func (s setting) inSeries(t *testing.T) setting {
	if !s.first {
		s.series = &series{prefix: estest.Start(t).IndexName(t)}
	}
	return s
}

func (s setting) String() string {
	return map[bool]string{false: "SQLite", true: "PostgreSQL"}[s.postgres] + map[bool]string{true: ", first run"}[s.first]
}

// world is a site whose two sides are as the cases have them before an operation.
type world struct {
	*host
	t       *testing.T
	server  *estest.Server
	records []record
	links   []link
}

func newWorld(t *testing.T, s setting) *world {
	t.Helper()
	w := &world{t: t, server: s.server}
	if w.server == nil {
		w.server = estest.Start(t)
	}
	leftOut := func(id string) bool { return s.first && !isNew(id) || s.nativeOnly && recordNamed(id).origin != native }
	w.records = slices.DeleteFunc(slices.Clone(records), func(r record) bool { return leftOut(r.id) })
	w.links = slices.DeleteFunc(slices.Clone(links), func(l link) bool {
		return leftOut(l.source) || leftOut(l.target) || s.noEntries && l.before == "x/-"
	})

	folder := cmp.Or(s.folder, t.TempDir())
	if s.series == nil {
		s.series = &series{prefix: w.server.IndexName(t)}
	}
	place := site{Prefix: s.series.prefix, Driver: "sqlite", LogFile: filepath.Join(folder, "log")}
	var err error
	place.DSN, err = sqlstore.SQLiteDSN(filepath.Join(folder, "thread.db"))
	require.NoError(t, err)
	if s.postgres {
		place.Driver, place.DSN = "pgx", pgtest.URL(t)
	}
	w.host = openHost(t, place)

	if s.series.begun {
		w.server.Do(t, http.MethodDelete, w.Prefix+tools+"?ignore_unavailable=true", "")
		servertest.DeleteAll(t, w.server, w.Prefix+"*")
	} else {
		s.series.begun = true
		w.server.Do(t, http.MethodPut, w.Prefix+ships, `{"settings":{"number_of_shards":2,"number_of_replicas":0},
		"mappings":{"properties":{"a":{"type":"keyword"},"b":{"type":"keyword"},"n":{"type":"long"}}}}`)
	}
	if !s.first {
		w.agree()
	}
	w.diverge()
	return w
}

func openHost(t *testing.T, place site) *host {
	t.Helper()
	h, err := place.open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.close()) })
	return h
}

func (w *world) locator(r record) mapping.Locator {
	switch {
	case r.origin == native:
		return mapping.Locator{Index: w.Prefix + ships, ID: r.id}
	case isNew(r.id) && r.origin == subscribed:
		return mapping.Locator{Index: w.Prefix + tools, ID: r.id}
	}
	return mapping.Locator{Index: w.Prefix + parts, ID: r.id}
}

func (w *world) itemID(r record) string {
	if r.origin == native {
		return mapping.PublishedID(channelName, w.locator(r))
	}
	return r.id
}

func (w *world) item(r record, side string) mapping.Item {
	item := mapping.Item{ID: w.itemID(r), Name: r.id, Shapes: []string{w.locator(r).Index}, Properties: []byte(r.content(side))}
	item.Owner = channelName
	switch r.origin {
	case native:
		item.Locator = w.locator(r)
	case subscribed, ended:
		item.Owner = "elsewhere"
	case own:
	}
	return item
}

func (w *world) threadLink(l link) mapping.Link {
	return mapping.Link{Source: w.itemID(recordNamed(l.source)), Name: l.name, Target: w.itemID(recordNamed(l.target))}
}

// edits is what a user does to the indices, as a bulk request.
type edits struct{ strings.Builder }

func (e *edits) put(at mapping.Locator, source string) {
	fmt.Fprintf(e, `{"index":{"_index":%q,"_id":%q}}`+"\n%s\n", at.Index, at.ID, source)
}

func (e *edits) delete(at mapping.Locator) {
	fmt.Fprintf(e, `{"delete":{"_index":%q,"_id":%q}}`+"\n", at.Index, at.ID)
}

func (w *world) apply(e *edits) {
	reply := string(w.server.Do(w.t, http.MethodPost, "_bulk?refresh", e.String()))
	require.Contains(w.t, reply, `"errors":false`)
	require.NotContains(w.t, reply, "not_found")
}

// agree brings every case that is not new to both sides.
func (w *world) agree() {
	var (
		documents   edits
		items       []mapping.Item
		agreedLinks []mapping.Link
	)
	for _, r := range w.records {
		switch {
		case isNew(r.id):
		case r.origin == native:
			documents.put(w.locator(r), r.content(agreed))
		default:
			items = append(items, w.item(r, agreed))
		}
	}
	for _, l := range w.links {
		if !isNew(l.name) {
			agreedLinks = append(agreedLinks, w.threadLink(l))
		}
	}
	w.apply(&documents)
	config := w.config(w.server)
	config.BatchSize = 0
	_, err := run(w.t.Context(), publish, config, adapter.Options{})
	require.NoError(w.t, err)
	w.put(items, agreedLinks)
	_, err = run(w.t.Context(), hardRefresh, config, adapter.Options{})
	require.NoError(w.t, err)
}

// put stores items and links, and subscribes to the items that are another's.
func (w *world) put(items []mapping.Item, added []mapping.Link) {
	require.NoError(w.t, w.store.Put(w.t.Context(), items, added...))
	var others []string
	for _, item := range items {
		if item.Owner != channelName {
			others = append(others, item.ID)
		}
	}
	require.NoError(w.t, w.store.Subscribe(w.t.Context(), channelName, others...))
}

// diverge makes the users' changes on both sides.
func (w *world) diverge() {
	var (
		documents       edits
		items           []mapping.Item
		added, removed  []mapping.Link
		deleted, ending []string
	)
	for _, r := range w.records {
		switch side := r.before.inIndex(); {
		case side == absent && !isNew(r.id):
			documents.delete(w.locator(r))
		case side != absent && side != agreed:
			documents.put(w.locator(r), r.content(side))
		}
		switch side := r.before.inThread(); {
		case side == absent && !isNew(r.id):
			deleted = append(deleted, w.itemID(r))
		case side != absent && side != agreed:
			items = append(items, w.item(r, side))
		}
		if r.origin == ended {
			ending = append(ending, r.id)
		}
	}
	for _, l := range w.links {
		entry := mapping.Locator{Index: w.Prefix + relationsIndex, ID: linkindex.EntryID(channelName, w.threadLink(l), 0)}
		switch {
		case l.before == "x/-" && isNew(l.name):
			source, err := relations.Entry{
				SourceLocator: w.locator(recordNamed(l.source)), RelationExternalName: l.name, TargetLocator: w.locator(recordNamed(l.target)),
			}.Encode()
			require.NoError(w.t, err)
			documents.put(mapping.Locator{Index: entry.Index, ID: "by-hand-" + l.name}, string(source))
		case l.before == "x/-":
			removed = append(removed, w.threadLink(l))
		case l.before == "-/x" && isNew(l.name):
			added = append(added, w.threadLink(l))
		case l.before == "-/x":
			documents.delete(entry)
		}
	}
	w.apply(&documents)
	w.put(items, added)
	ctx := w.t.Context()
	require.NoError(w.t, errors.Join(w.store.Unlink(ctx, removed...), w.store.Delete(ctx, deleted...), w.store.Unsubscribe(ctx, channelName, ending...)))
}
