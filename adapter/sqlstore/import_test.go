package sqlstore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/esthread/esthread/adapter/eserr"
)

const (
	pilotLine = `{"id":"pilot","shapes":["person"],"name":"<Wedge> & é","owner":"crew","properties":{},` +
		`"links":[{"name":"Flies","target":"ship"}]}` + "\n"
	shipLine = `{"id":"ship","shapes":["starship","a,b"],"name":"X-wing","owner":"fleet","locator":{"index":"ships","elasticsearchId":"12"},` +
		`"properties":{"z":9007199254740993,"a":[1.10,1e400,"\u0000\ud800<",null]},"links":[]}` + "\n"
)

func export(t *testing.T, store *Store) string {
	t.Helper()
	var lines strings.Builder
	require.NoError(t, store.Export(t.Context(), &lines))
	return lines.String()
}

func importText(t *testing.T, store *Store, text string) ImportReport {
	t.Helper()
	report, err := store.Import(t.Context(), strings.NewReader(text), ImportOptions{Owner: "importer"})
	require.NoError(t, err)
	return report
}

func TestImportTakesFilesAsPeopleSaveThem(t *testing.T) {
	indent := func(line string) string {
		var text bytes.Buffer
		require.NoError(t, json.Indent(&text, []byte(line), "", "  "))
		return text.String()
	}
	clean := pilotLine + shipLine
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n" + pilotLine + " \n\n" + strings.TrimSpace(shipLine), "indented": indent(pilotLine) + indent(shipLine),
		"array": indent("[" + pilotLine + "," + shipLine + "]"), "corrected below": `{"id":"ship"}` + clean,
	} {
		store := source{"sqlite", ":memory:"}.store(t)
		assert.Equal(t, ImportReport{Created: 2, LinksAdded: 1}, importText(t, store, text), name)
		assert.Equal(t, clean, export(t, store), name)
	}
}

func TestImportReplaces(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		importText(t, store, pilotLine+shipLine)
		cursor := changes(t, store, "").Cursor
		assert.Equal(t, ImportReport{Unchanged: 2}, importText(t, store, export(t, store)))
		assert.Equal(t, cursor, changes(t, store, "").Cursor)

		assert.Equal(t, ImportReport{Created: 1, Updated: 2, LinksRemoved: 1},
			importText(t, store, `{"id":"ship","properties":{"n":1}} {"id":"pilot","owner":"fleet","shapes":[]} {"id":"tug"}`))
		assert.Equal(t, `{"id":"pilot","shapes":[],"name":"","owner":"fleet","properties":{},"links":[]}
{"id":"ship","shapes":["starship","a,b"],"name":"","owner":"fleet","locator":{"index":"ships","elasticsearchId":"12"},"properties":{"n":1},"links":[]}
{"id":"tug","shapes":[],"name":"","owner":"importer","properties":{},"links":[]}
`, export(t, store))
	})
}

func TestImportOfManyBatches(t *testing.T) {
	const count = batchSize + 5
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `{"id":"%04d","shapes":[],"name":"","owner":"","properties":{},"links":[{"name":"","target":"%04d"}]}`+"\n", i, count-1-i)
	}
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		_, err := store.Import(t.Context(), strings.NewReader(text.String()+"oops"), ImportOptions{})
		require.ErrorContains(t, err, fmt.Sprintf("line %d:", count+1))
		assert.Empty(t, export(t, store))
		assert.Equal(t, ImportReport{Created: count, Ownerless: count, LinksAdded: count}, importText(t, store, text.String()))
		assert.Equal(t, text.String(), export(t, store))
	})
}

func TestABadLineIsNamedAndChangesNothing(t *testing.T) {
	store := source{"sqlite", ":memory:"}.store(t)
	for line, cause := range map[string]string{
		`{"id":"a"`:                              "malformed JSON: invalid character '{' after object value (expecting ',' or '}') (noticed on line 5)",
		`{"id":"a",}`:                            "malformed JSON",
		`id,name`:                                "malformed JSON",
		`{"id":"a","properties":{"n":1,"n":2}}`:  `the key "n" appears twice`,
		`"a"`:                                    "an item must be a JSON object",
		`{"name":"a"}`:                           "the item has no id",
		`{"id":12}`:                              `"id" must be a string`,
		"{\n\"id\":\"a\",\n\"shapes\":\"ship\"}": `"shapes" must be an array`,
		`{"id":"a","Name":"A"}`:                  `unknown key "Name"`,
		`{"id":"a","links":[{"to":"b"}]}`:        `unknown key "links/0/to"`,
		`{"id":"a","links":[{"name":"b"}]}`:      `a link needs a "target"`,
		`{"id":"a","links":[{"target":"b"}]}`:    `the link's target "b" is neither in the thread nor in the file`,
		`{"id":"a","locator":{"index":"b"}}`:     "a locator needs both",
		`{"id":"a","properties":[]}`:             "the properties are not a JSON object",
		"{\"id\":\"caf\xe9\"}":                   "the text is not UTF-8",
	} {
		_, err := store.Import(t.Context(), strings.NewReader("{\n\"id\":\"first\"}\r\n\n"+line+"\n"+shipLine), ImportOptions{})
		require.ErrorIs(t, err, eserr.ErrInvalid, line)
		require.ErrorContains(t, err, "line 4: "+cause)
	}
	for _, cutShort := range []string{shipLine + `{"id":"a`, shipLine + `{"id":"a"`, "[\n" + strings.TrimSpace(shipLine)} {
		_, err := store.Import(t.Context(), strings.NewReader(cutShort), ImportOptions{})
		require.ErrorContains(t, err, "line 2: malformed JSON: unexpected EOF")
	}
	assert.Empty(t, export(t, store))
}
