package sqlstore

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

const twoItems = `{"id":"a","shapes":["ship"],"name":"A","owner":"fleet","properties":{"n":1.10,"t":"<x>"},"links":[{"name":"near","target":"b"}]}
{"id":"b","shapes":["planet","ship"],"name":"B","owner":"","properties":{},"links":[]}
`

func withTwoItems(t *testing.T, db source) *Store {
	t.Helper()
	store := db.store(t)
	_, err := store.Import(t.Context(), strings.NewReader(twoItems), ImportOptions{})
	require.NoError(t, err)
	return store
}

func exportWith(t *testing.T, store *Store, options ExportOptions) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, store.ExportWith(t.Context(), &text, options))
	return text.String()
}

func TestSetLeavesTheRestOfAnItemAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, db source) {
		store := withTwoItems(t, db)
		require.NoError(t, store.Set(t.Context(), "a", mapping.Member{Name: "t"}, mapping.Member{Name: "big", Value: json.RawMessage("9007199254740993")}))
		want := strings.Replace(twoItems, `"t":"<x>"`, `"big":9007199254740993`, 1)
		assert.Equal(t, want, exportWith(t, store, ExportOptions{IDs: []string{"a", "b"}}))

		version := get(t, store, "a").Version
		require.NoError(t, store.Set(t.Context(), "a", mapping.Member{Name: "n", Value: json.RawMessage("1.10")}))
		assert.Equal(t, version, get(t, store, "a").Version)
		require.ErrorIs(t, store.Set(t.Context(), "a", mapping.Member{Name: "n", Value: json.RawMessage(`1,"m":2`)}), eserr.ErrInvalid)
		require.ErrorIs(t, store.Set(t.Context(), "c"), eserr.ErrItemNotFound)
		require.ErrorIs(t, store.ExportWith(t.Context(), new(strings.Builder), ExportOptions{IDs: []string{"c"}}), eserr.ErrItemNotFound)
	})
}

func TestADryImportTellsWhatItWouldEmpty(t *testing.T) {
	onBoth(t, func(t *testing.T, db source) {
		store := withTwoItems(t, db)
		var emptied []string
		report, err := store.Import(t.Context(), strings.NewReader(`{"id":"b","name":"C"}`+"\n"+`{"id":"a","links":[{"name":"far","target":"b"}]}`),
			ImportOptions{DryRun: true, OnEmptied: func(line int, id string) { emptied = append(emptied, fmt.Sprint(line, id)) }})
		require.NoError(t, err)
		assert.Equal(t, ImportReport{Updated: 2, Emptied: 1, LinksAdded: 1, LinksRemoved: 1}, report)
		assert.Equal(t, []string{"2a"}, emptied)
		assert.Equal(t, twoItems, exportWith(t, store, ExportOptions{}))
	})
}

func TestAStampedLineIsRefusedOnceItsItemHasChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, db source) {
		store := withTwoItems(t, db)
		edited := strings.NewReplacer("1.10", "2", `"shapes":["ship"],`, "").Replace(exportWith(t, store, ExportOptions{Stamp: true}))
		for _, want := range []ImportReport{{Updated: 1, Unchanged: 1}, {Unchanged: 2}} {
			report, err := store.Import(t.Context(), strings.NewReader(edited), ImportOptions{})
			require.NoError(t, err)
			assert.Equal(t, want, report)
		}
		for _, change := range []func() error{
			func() error {
				return store.Set(t.Context(), "b", mapping.Member{Name: "n", Value: json.RawMessage("1")})
			},
			func() error { return store.Put(t.Context(), nil, mapping.Link{Source: "b", Name: "near", Target: "a"}) },
			func() error { return store.Delete(t.Context(), "b") },
		} {
			stale := `{"id":"new"}` + "\n" + exportWith(t, store, ExportOptions{Stamp: true, IDs: []string{"b"}})
			require.NoError(t, change())
			before := exportWith(t, store, ExportOptions{})
			_, err := store.Import(t.Context(), strings.NewReader(stale), ImportOptions{})
			require.ErrorIs(t, err, eserr.ErrConflict)
			require.ErrorContains(t, err, `line 2: the item "b"`)
			assert.Equal(t, before, exportWith(t, store, ExportOptions{}))
		}
	})
}

func TestSubscriptionsAreListedAndEndedAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, db source) {
		store := withTwoItems(t, db)
		require.NoError(t, store.SubscribeShapes(t.Context(), "depot", "planet"))
		require.NoError(t, store.Subscribe(t.Context(), "depot", "a", "later"))
		require.NoError(t, store.SubscribeShapes(t.Context(), "other", "ship"))
		all, err := store.Subscriptions(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]Subscriptions{"depot": {Shapes: []string{"planet"}, Items: 2}, "other": {Shapes: []string{"ship"}}}, all)
		shapes, err := store.Shapes(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"planet", "ship"}, shapes)

		cursor := changes(t, store, "").Cursor
		require.NoError(t, store.Channel("depot").UnsubscribeAll(t.Context()))
		all, err = store.Subscriptions(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]Subscriptions{"other": {Shapes: []string{"ship"}}}, all)
		told := changes(t, store, cursor)
		assert.Len(t, told.Items, 2)
		assert.Len(t, told.Links, 1)
	})
}
