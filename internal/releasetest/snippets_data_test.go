package releasetest

import (
	"database/sql"
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
	"github.com/esthread/esthread/verify"
)

// dataChecks gives each kind of snippet to the code that it illustrates. Nil is for those checked elsewhere.
var dataChecks = map[string]func(*testing.T, string){
	"architecture.md mermaid":       nil, // A picture.
	"concepts.md mermaid":           nil,
	"index-your-tables.md sql":      nil, // TestTheManualsCommandsRun
	"index-your-tables.md yaml":     nil,
	"read-and-write.md csv":         nil,
	"commit-log.md sql":             nil, // TestTheManualsTableServes
	"control-and-relations.md json": checkEntry,
	"dump.md json":                  nil, // TestTheManualsFileIsRestored
	"features.md json":              checkSchema,
	"item-log.md json":              checkLogLine,
	"simulation.md text":            checkHistory,
	"sqlstore.md json":              checkExportLine,
	"sync.md json":                  checkShapes,
	"sync.md text":                  checkIndices,
}

func TestDataSnippetsAreRead(t *testing.T) {
	for _, snippet := range allSnippets(t) {
		if snippet.Language == "go" || snippet.Language == "sh" {
			continue
		}
		check, known := dataChecks[path.Base(snippet.Page)+" "+snippet.Language]
		if assert.True(t, known, "%s needs a check", snippet) && check != nil {
			t.Run(snippet.String(), func(t *testing.T) { check(t, snippet.Text) })
		}
	}
}

func checkEntry(t *testing.T, text string) {
	if strings.Contains(text, "sourceLocator") {
		_, err := relations.Decode("any", json.RawMessage(text))
		require.NoError(t, err)
		return
	}
	entry, err := control.Decode(control.EntryID(mapping.Locator{Index: "ships", ID: "12"}), json.RawMessage(text))
	require.NoError(t, err)
	encoded, err := entry.Encode()
	require.NoError(t, err)
	assert.JSONEq(t, text, string(encoded))
}

func checkSchema(t *testing.T, text string) {
	_, err := mapping.ParseSchema(json.RawMessage(text))
	require.NoError(t, err)
}

func checkShapes(t *testing.T, text string) {
	_, err := mapping.ParseShapes([]byte(text))
	require.NoError(t, err)
}

func checkIndices(t *testing.T, text string) {
	for line := range strings.Lines(text) {
		indices, err := mapping.ParseIndices(line)
		require.NoError(t, err)
		assert.Contains(t, indices, mapping.Binding{Index: "ships", Shape: "starship"})
	}
}

func checkLogLine(t *testing.T, text string) {
	var entry verify.Entry
	require.NoError(t, json.Unmarshal([]byte(text), &entry))
	var written strings.Builder
	require.NoError(t, verify.NewJSONLog(&written).Write(t.Context(), []verify.Entry{entry}))
	assert.Equal(t, text, written.String())
}

func checkExportLine(t *testing.T, text string) {
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer db.Close()
	store, err := sqlstore.Open(t.Context(), db)
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), []mapping.Item{{ID: "r2", Shapes: []string{"droid"}, Properties: []byte(`{}`)}}))
	_, err = store.Import(t.Context(), strings.NewReader(text), sqlstore.ImportOptions{})
	require.NoError(t, err)
	var exported strings.Builder
	require.NoError(t, store.Export(t.Context(), &exported))
	assert.Contains(t, exported.String(), text)
}

// checkHistory finds the steps, which follow the failure's message, among those that the simulation replays.
func checkHistory(t *testing.T, text string) {
	var kept strings.Builder
	for _, name := range files(t, ".history") {
		kept.WriteString(read(t, name))
	}
	_, steps, _ := strings.Cut(text, "\n")
	assert.Contains(t, kept.String(), steps)
}
