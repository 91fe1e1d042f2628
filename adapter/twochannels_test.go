package adapter_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

var sagaIndices = []string{"films", "people", "planets", "starships"}

// loadSaga stores the linked data set, with an entry written by hand for each reference.
func (w *world) loadSaga() (documents, links int64) {
	w.Helper()
	var body bytes.Buffer
	for _, index := range sagaIndices {
		var records []struct {
			PK     int
			Fields json.RawMessage
		}
		require.NoError(w, json.Unmarshal(sharedtest.Read(w, "swapi/"+index+".json"), &records))
		for _, record := range records {
			fmt.Fprintf(&body, `{"index":{"_index":"%s","_id":"%d"}}`+"\n", w.Expand("@"+index), record.PK)
			require.NoError(w, json.Compact(&body, record.Fields))
			body.WriteByte('\n')
			documents++

			var to struct {
				Characters, Planets, Starships, Pilots []int
				Homeworld                              int
			}
			require.NoError(w, json.Unmarshal(record.Fields, &to))
			relate := func(name, target string, ids ...int) {
				for _, id := range slices.DeleteFunc(ids, func(id int) bool { return id == 0 }) {
					fmt.Fprintf(&body, w.Expand(`{"index":{"_index":"@relations"}}`+"\n"+
						`{"sourceLocator":{"index":"@%s","elasticsearchId":"%d"},"relationExternalName":%q,"targetLocator":{"index":"@%s","elasticsearchId":"%d"}}`+"\n"),
						index, record.PK, name, target, id)
					links++
				}
			}
			relate("Features", "people", to.Characters...)
			relate("Visits", "planets", to.Planets...)
			relate("Shows", "starships", to.Starships...)
			relate("FlownBy", "people", to.Pilots...)
			relate("BornOn", "planets", to.Homeworld)
		}
	}
	servertest.Bulk(w, w.Server, "/_bulk", body.String())
	return documents, links
}

// entriesFrom lists a document's entries by their ids, each as "name target".
func (w *world) entriesFrom(index, id string) map[string]string {
	w.Helper()
	found := map[string]string{}
	for entryID, source := range w.Documents("@relations") {
		entry, err := relations.Decode(entryID, json.RawMessage(source))
		require.NoError(w, err)
		if entry.SourceLocator == (mapping.Locator{Index: w.Expand(index), ID: id}) {
			found[entryID] = entry.RelationExternalName + " " + entry.TargetLocator.String()
		}
	}
	return found
}

func soleEntry(t *testing.T, entries map[string]string) (id, text string) {
	t.Helper()
	require.Len(t, entries, 1)
	for id, text = range entries {
		break
	}
	return id, text
}

func TestLinkedDataGoesThroughASecondChannelAndBack(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *sql.DB{"SQLite": sqlitetest.Open, "PostgreSQL": pgtest.Open} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.KeepIn(open(t))
			documents, links := w.loadSaga()
			require.Greater(t, links, documents)
			shapes := withShapes(t, `{"film":{"name":"title"},"person":{"name":"name"},"planet":{"name":"name"}}`)
			fleet := w.Channel("fleet", "@films:film, @people:person, @planets:planet, @starships:starship", shapes, withDefaultBatches)
			museum := w.Channel("museum", "@c-films:film, @c-people:person, @c-planets:planet, @c-starships:starship", shapes, withDefaultBatches)
			natives := func() (all []sources) {
				for _, index := range sagaIndices {
					all = append(all, w.Documents("@"+index))
				}
				return all
			}

			fleet.Publish().Is(counts{Created: documents}, counts{Created: links}).Quietly()
			w.Subscribe("museum", "film", "person", "planet", "starship")
			museum.Refresh().Is(counts{Created: documents}, counts{Created: links}).Quietly()
			luke, tatooine, alderaan := w.ID("@people/1"), w.ID("@planets/1"), w.ID("@planets/2")
			assert.Equal(t, "Luke Skywalker", w.Item(luke).Name)
			assert.Equal(t, w.Documents("@people")["1"], w.Documents("@c-people")[luke])
			assert.Len(t, w.Documents("@control"), int(documents))

			birth, text := soleEntry(t, w.entriesFrom("@c-people", luke))
			assert.Equal(t, w.Expand("BornOn @c-planets/")+tatooine, text)
			edited := strings.Replace(w.Documents("@c-people")[luke], `"mass":"77"`, `"mass":"73"`, 1)
			w.Put("@c-people/"+luke, edited)
			w.Remove("@relations/" + birth)
			w.relate("moved", "@c-people/"+luke, "BornOn", "@c-planets/"+alderaan)
			// A link is its owner's to remove, so the copy's entry is restored by the hard refresh.
			museum.Publish().Is(counts{Updated: 1, Unchanged: documents - 1}, counts{Created: 1, Skipped: 1, Unchanged: links - 1})
			museum.Refresh().Is(counts{Unchanged: documents}, counts{Created: 1, Unchanged: links})
			assert.Equal(t, int(documents), w.ItemCount())

			fleet.Soft().Is(counts{Updated: 1, Unchanged: documents - 1}, counts{Created: 1, Unchanged: links})
			assert.Contains(t, w.Documents("@people")["1"], `"mass":"73"`)
			for id, text := range w.entriesFrom("@people", "1") {
				if text == w.Expand("BornOn @planets/1") {
					w.Remove("@relations/" + id)
				}
			}
			fleet.Publish().Is(counts{Unchanged: documents}, counts{Deleted: 1, Unchanged: links})
			museum.Soft().Is(counts{Unchanged: documents}, counts{Deleted: 1, Unchanged: links})
			_, text = soleEntry(t, w.entriesFrom("@people", "1"))
			assert.Equal(t, w.Expand("BornOn @planets/2"), text)
			assert.Equal(t, map[string]string{"moved": w.Expand("BornOn @c-planets/") + alderaan}, w.entriesFrom("@c-people", luke))
			for _, c := range []*channel{fleet, museum} {
				c.Verify().Is(counts{InSync: documents}, counts{InSync: links}).Quietly()
				assert.Empty(t, c.Lost())
			}

			before := natives()
			for _, shape := range []string{"film", "person", "planet", "starship"} {
				w.Unsubscribe("museum", shape)
			}
			museum.Reset(adapter.ResetOptions{DryRun: true}).Is(counts{Deleted: documents}, counts{Deleted: links})
			museum.Reset().Is(counts{Deleted: documents}, counts{Deleted: links}).Quietly()
			for _, index := range sagaIndices {
				assert.Empty(t, w.Documents("@c-"+index))
			}
			assert.Empty(t, w.Documents("@control"))
			assert.Len(t, w.Documents("@relations"), int(links))
			assert.Equal(t, before, natives())
			fleet.Verify().Is(counts{InSync: documents}, counts{InSync: links}).Quietly()
			museum.Verify().Is(counts{}).Quietly()
		})
	}
}
