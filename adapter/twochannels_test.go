package adapter_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

var sagaIndices = []string{"films", "people", "planets", "starships"}

// loadSaga stores the linked data set, with an entry written by hand for each reference.
func (w *world) loadSaga() (documents, links int64) {
	w.t.Helper()
	var body bytes.Buffer
	for _, index := range sagaIndices {
		var records []struct {
			PK     int
			Fields json.RawMessage
		}
		require.NoError(w.t, json.Unmarshal(sharedtest.Read(w.t, "swapi/"+index+".json"), &records))
		for _, record := range records {
			fmt.Fprintf(&body, `{"index":{"_index":"%s","_id":"%d"}}`+"\n", w.prefix+index, record.PK)
			require.NoError(w.t, json.Compact(&body, record.Fields))
			body.WriteByte('\n')
			documents++

			var to struct {
				Characters, Planets, Starships, Pilots []int
				Homeworld                              int
			}
			require.NoError(w.t, json.Unmarshal(record.Fields, &to))
			relate := func(name, target string, ids ...int) {
				for _, id := range slices.DeleteFunc(ids, func(id int) bool { return id == 0 }) {
					fmt.Fprintf(&body, w.x(`{"index":{"_index":"@relations"}}`+"\n"+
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
	require.Contains(w.t, string(w.server.Do(w.t, http.MethodPost, "/_bulk", body.String())), `"errors":false`)
	return documents, links
}

// entriesFrom lists a document's entries by their ids, each as "name target".
func (w *world) entriesFrom(index, id string) map[string]string {
	w.t.Helper()
	found := map[string]string{}
	for entryID, source := range w.documents("@relations") {
		entry, err := relations.Decode(entryID, json.RawMessage(source))
		require.NoError(w.t, err)
		if entry.SourceLocator == (mapping.Locator{Index: w.x(index), ID: id}) {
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
	for name, open := range map[string]func(testing.TB) *sql.DB{"SQLite": openSQLite, "PostgreSQL": pgtest.Open} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.keepIn(open(t))
			documents, links := w.loadSaga()
			require.Greater(t, links, documents)
			shapes := withShapes(t, `{"film":{"name":"title"},"person":{"name":"name"},"planet":{"name":"name"}}`)
			fleet := w.channel("fleet", "@films:film, @people:person, @planets:planet, @starships:starship", shapes, withDefaultBatches)
			museum := w.channel("museum", "@c-films:film, @c-people:person, @c-planets:planet, @c-starships:starship", shapes, withDefaultBatches)
			natives := func() (all []sources) {
				for _, index := range sagaIndices {
					all = append(all, w.documents("@"+index))
				}
				return all
			}

			fleet.publish().is(counts{Created: documents}, counts{Created: links}).quietly()
			w.subscribe("museum", "film", "person", "planet", "starship")
			museum.refresh().is(counts{Created: documents}, counts{Created: links}).quietly()
			luke, tatooine, alderaan := w.id("@people/1"), w.id("@planets/1"), w.id("@planets/2")
			assert.Equal(t, "Luke Skywalker", w.item(luke).Name)
			assert.Equal(t, w.documents("@people")["1"], w.documents("@c-people")[luke])
			assert.Len(t, w.documents("@control"), int(documents))

			birth, text := soleEntry(t, w.entriesFrom("@c-people", luke))
			assert.Equal(t, w.x("BornOn @c-planets/")+tatooine, text)
			edited := strings.Replace(w.documents("@c-people")[luke], `"mass":"77"`, `"mass":"73"`, 1)
			w.put("@c-people/"+luke, edited)
			w.remove("@relations/" + birth)
			w.relate("moved", "@c-people/"+luke, "BornOn", "@c-planets/"+alderaan)
			// A link is its owner's to remove, so the copy's entry is restored by the hard refresh.
			museum.publish().is(counts{Updated: 1, Unchanged: documents - 1}, counts{Created: 1, Skipped: 1, Unchanged: links - 1})
			museum.refresh().is(counts{Unchanged: documents}, counts{Created: 1, Unchanged: links})
			assert.Equal(t, int(documents), w.itemCount())

			fleet.soft().is(counts{Updated: 1, Unchanged: documents - 1}, counts{Created: 1, Unchanged: links})
			assert.Contains(t, w.documents("@people")["1"], `"mass":"73"`)
			for id, text := range w.entriesFrom("@people", "1") {
				if text == w.x("BornOn @planets/1") {
					w.remove("@relations/" + id)
				}
			}
			fleet.publish().is(counts{Unchanged: documents}, counts{Deleted: 1, Unchanged: links})
			museum.soft().is(counts{Unchanged: documents}, counts{Deleted: 1, Unchanged: links})
			_, text = soleEntry(t, w.entriesFrom("@people", "1"))
			assert.Equal(t, w.x("BornOn @planets/2"), text)
			assert.Equal(t, map[string]string{"moved": w.x("BornOn @c-planets/") + alderaan}, w.entriesFrom("@c-people", luke))
			for _, c := range []*channel{fleet, museum} {
				c.verify().is(counts{InSync: documents}, counts{InSync: links}).quietly()
				assert.Empty(t, c.lost())
			}

			before := natives()
			for _, shape := range []string{"film", "person", "planet", "starship"} {
				w.unsubscribe("museum", shape)
			}
			museum.reset(adapter.ResetOptions{DryRun: true}).is(counts{Deleted: documents}, counts{Deleted: links})
			museum.reset().is(counts{Deleted: documents}, counts{Deleted: links}).quietly()
			for _, index := range sagaIndices {
				assert.Empty(t, w.documents("@c-"+index))
			}
			assert.Empty(t, w.documents("@control"))
			assert.Len(t, w.documents("@relations"), int(links))
			assert.Equal(t, before, natives())
			fleet.verify().is(counts{InSync: documents}, counts{InSync: links}).quietly()
			museum.verify().is(counts{}).quietly()
		})
	}
}
