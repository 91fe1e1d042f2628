package mapping_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

var seedDocuments = []string{
	`{}`, `{"a":{"b":[1.10,{},[],null,"x"]},"":{"":0}}`, `{"a.b":1,"a":{"b":2},"c{0}":3,"c":[4],"\\":{"\\u0041":5}}`,
	`{"\ud800":{"\uD83D\uDE00":"\udc00"}}`, `{"elasticsearch_json":[1],"\\elasticsearch_json":2}`, ` {"n" : 1e400} `, `{"a":1,"a":2}`, `[1]`,
}

func FuzzParseObjectAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range seedDocuments {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		object, err := mapping.ParseObject(text)
		var want map[string]json.RawMessage
		if json.Unmarshal(text, &want) != nil || want == nil || !utf8.Valid(text) {
			require.True(t, err != nil || len(text) == 0)
			return
		}
		if err != nil {
			require.ErrorContains(t, err, "duplicate") // The one thing that encoding/json lets through.
			return
		}
		require.Len(t, object, len(want))
		for name, value := range want {
			require.Equal(t, string(value), string(object.Get(name)))
		}
		require.True(t, digest.Equal(text, object.JSON()), "%s", object.JSON())
	})
}

func FuzzUnflattenReversesFlatten(f *testing.F) {
	for _, seed := range seedDocuments {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		attributes, err := mapping.Flatten(document, mapping.FlattenOptions{KeepJSON: true})
		if err != nil {
			_, err = mapping.ParseDocument(document)
			require.Error(t, err)
			return
		}
		slices.Reverse(attributes)
		rebuilt, err := mapping.Unflatten(attributes)
		require.NoError(t, err)
		require.True(t, digest.Equal(document, rebuilt), "%s", rebuilt)
	})
}

func FuzzFlatKeysGiveADocumentOrClash(f *testing.F) {
	for _, seed := range [][2]string{{"a.b", "a{1}"}, {"a{2}.b", "a{0}{1}"}, {`a\.b`, `a{x}\`}, {"", "."}, {`\ud800`, `\udc00`}, {"a{01}", "a{1}"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		document, err := mapping.Unflatten(mapping.Object{{Name: first, Value: []byte("1")}, {Name: second, Value: []byte("2")}})
		if err != nil || len(document) > 1<<16 || first == mapping.JSONAttribute || second == mapping.JSONAttribute {
			return
		}
		attributes, err := mapping.Flatten(document, mapping.FlattenOptions{})
		if err != nil && bytes.Contains(document, []byte(`\u`)) {
			require.ErrorContains(t, err, "occurs twice") // Halves of surrogate pairs all count as U+FFFD.
			return
		}
		require.NoError(t, err, "%s", document)
		var values []string
		for _, attribute := range attributes {
			if string(attribute.Value) != "null" {
				values = append(values, string(attribute.Value))
			}
		}
		require.ElementsMatch(t, []string{"1", "2"}, values, "%s", document)
	})
}

func FuzzAnItemIDHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"es:fleet:ships:12", "es:a%3Ab:%25:%0A", "es:a%3ab:c:d", "es:::", "bolt", "\xff", "_-Part É"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if channel, document, ok := mapping.ParsePublishedID(id); ok {
			require.Equal(t, id, mapping.PublishedID(channel, document))
		}
		copyID := mapping.CopyID(id)
		require.True(t, len(copyID) <= 512 && utf8.ValidString(copyID))
		name := mapping.LegalIndexName(id)
		require.NoError(t, mapping.CheckIndexName(name))
		require.Equal(t, strings.ToLower(name), name)
	})
}

func FuzzIndicesSurviveBeingWrittenAsJSON(f *testing.F) {
	for _, seed := range []string{`ships: starship, planets`, `”{“ships”:“starship”}, {“planets”:“planet}”`, `[{"index":"a","shape":"b"},"c*"]`, `"a:\"b\""`, "a:\x9c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		indices, err := mapping.ParseIndices(text)
		if err != nil || len(indices) == 0 {
			return
		}
		require.True(t, utf8.ValidString(text), "a name would change in silence")
		var pairs []map[string]string
		for _, binding := range indices {
			pairs = append(pairs, map[string]string{binding.Index: binding.Shape})
		}
		written, err := json.Marshal(pairs)
		require.NoError(t, err)
		again, err := mapping.ParseIndices(string(written))
		require.NoError(t, err, "%s", written)
		require.Equal(t, indices, again)
	})
}

func FuzzShapesAndSchemas(f *testing.F) {
	f.Add([]byte(`{"starship":{"name":"title","properties":{"title":{"type":"Text"},"built":{"type":"timestamp","field":"built_at"}}}}`))
	f.Add([]byte(`{"mappings":{"properties":{"a":{"type":"long"}}}}`))
	f.Add([]byte(`[{"name":"a.b","type":"keyword"}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if shapes, err := mapping.ParseShapes(text); err == nil {
			require.True(t, json.Valid(text))
			require.NoError(t, shapes.Validate())
		}
		if body, err := mapping.ParseSchema(text); err == nil {
			_, err = mapping.ParseDocument(body)
			require.NoError(t, err, "%s", body)
		}
	})
}

func FuzzATimestampsFormIsItsInstant(f *testing.F) {
	for _, seed := range []string{`"2020-01-02T03:04:05.5+01:00"`, `"2020"`, `1577934245000`, `-1.5`, `"1e3"`, `["2020-01",null]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if value = bytes.TrimSpace(value); !json.Valid(value) {
			return
		}
		form, err := mapping.Timestamp.Comparable(value)
		if err != nil {
			return
		}
		require.True(t, json.Valid(form), "%s", form)
		var given, got time.Time
		if json.Unmarshal(value, &given) == nil && json.Unmarshal(form, &got) == nil {
			require.True(t, given.Equal(got), "%s", form)
		}
	})
}
