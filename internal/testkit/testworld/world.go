// Package testworld gives a test both sides of a channel: a sandbox on a real server, and a thread with its
// ledger. A test of a package below the engine takes the sandbox alone, from servertest.
package testworld

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

// World is a sandbox and a thread, which is in memory at first. An @ in a shape is expanded as in an index's name.
type World struct {
	*servertest.Sandbox
	Store  Store
	View   func(channel string) thread.Thread
	Ledger thread.Ledger
}

// Store is what the in-memory store and the SQL store have in common.
type Store interface {
	Get(ctx context.Context, id string) (mapping.Item, error)
	All(ctx context.Context) iter.Seq2[mapping.Item, error]
	Links(ctx context.Context, id string) ([]mapping.Link, error)
	Put(ctx context.Context, items []mapping.Item, links ...mapping.Link) error
	Unlink(ctx context.Context, links ...mapping.Link) error
	Delete(ctx context.Context, ids ...string) error
	Subscribe(ctx context.Context, channel string, ids ...string) error
	Unsubscribe(ctx context.Context, channel string, ids ...string) error
	SubscribeShapes(ctx context.Context, channel string, shapes ...string) error
	UnsubscribeShapes(ctx context.Context, channel string, shapes ...string) error
}

// New has no index and no item.
func New(t testing.TB) *World {
	t.Helper()
	w := &World{Sandbox: servertest.NewSandbox(t)}
	w.LoseThread()
	w.LoseLedger()
	return w
}

// LoseThread gives the world an empty thread.
func (w *World) LoseThread() {
	store := threadtest.NewStore()
	w.Store, w.View = store, func(channel string) thread.Thread { return store.Channel(channel) }
}

// LoseLedger gives the world an empty ledger.
func (w *World) LoseLedger() { w.Ledger = threadtest.NewLedger() }

// KeepIn takes thread and ledger from a SQL database.
func (w *World) KeepIn(db *sql.DB) {
	w.Helper()
	store, err := sqlstore.Open(w.Context(), db)
	require.NoError(w, err)
	w.Store, w.View = store, func(channel string) thread.Thread { return store.Channel(channel) }
	w.Ledger, err = sqlstore.OpenLedger(w.Context(), db)
	require.NoError(w, err)
}

// ID is that of the item which the channel "fleet" publishes for a path such as "@ships/1".
func (w *World) ID(path string) string {
	index, id, _ := strings.Cut(w.Expand(path), "/")
	return mapping.PublishedID("fleet", mapping.Locator{Index: index, ID: id})
}

// Item reads an item, which must exist.
func (w *World) Item(id string) mapping.Item {
	w.Helper()
	item, err := w.Store.Get(w.Context(), id)
	require.NoError(w, err)
	return item
}

// Properties gives those of an item, byte for byte.
func (w *World) Properties(id string) string {
	w.Helper()
	return string(w.Item(id).Properties)
}

// ItemCount counts the items of all owners.
func (w *World) ItemCount() (count int) {
	for _, err := range w.Store.All(w.Context()) {
		require.NoError(w, err)
		count++
	}
	return count
}

// Add puts an item that is born in the thread.
func (w *World) Add(id, owner, properties string, shapes ...string) {
	w.Helper()
	item := mapping.Item{ID: id, Name: id, Properties: json.RawMessage(properties), Owner: owner}
	for _, shape := range shapes {
		item.Shapes = append(item.Shapes, w.Expand(shape))
	}
	require.NoError(w, w.Store.Put(w.Context(), []mapping.Item{item}))
}

// Edit replaces an item's properties.
func (w *World) Edit(id, properties string) {
	w.Helper()
	item := w.Item(id)
	item.Properties = json.RawMessage(properties)
	require.NoError(w, w.Store.Put(w.Context(), []mapping.Item{item}))
}

// Drop deletes items.
func (w *World) Drop(ids ...string) {
	w.Helper()
	require.NoError(w, w.Store.Delete(w.Context(), ids...))
}

// Subscribe shows a channel the items of these shapes.
func (w *World) Subscribe(channel string, shapes ...string) {
	w.Helper()
	for _, shape := range shapes {
		require.NoError(w, w.Store.SubscribeShapes(w.Context(), channel, w.Expand(shape)))
	}
}

// Unsubscribe undoes Subscribe for one shape.
func (w *World) Unsubscribe(channel, shape string) {
	w.Helper()
	require.NoError(w, w.Store.UnsubscribeShapes(w.Context(), channel, w.Expand(shape)))
}
