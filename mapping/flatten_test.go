package mapping_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/mapping"
)

func ExampleFlatten() {
	document := json.RawMessage(`{ "a": 1, "object": { "b": 2, "c": 3 }, "array": [ { "d": 4 }, 5 ] }`)
	for _, mode := range []mapping.Flattening{mapping.AllLevels, mapping.ExpandArrays, mapping.OneLevel} {
		attributes, err := mapping.Flatten(document, mapping.FlattenOptions{Mode: mode})
		if err != nil {
			panic(err)
		}
		for _, attribute := range attributes {
			fmt.Printf("%s : %s\n", attribute.Name, attribute.Value)
		}
		fmt.Println()
	}
	// Output:
	// a : 1
	// object.b : 2
	// object.c : 3
	// array{0}.d : 4
	// array{1} : 5
	//
	// a : 1
	// object : "{ \"b\": 2, \"c\": 3 }"
	// array{0} : "{ \"d\": 4 }"
	// array{1} : 5
	//
	// a : 1
	// object : "{ \"b\": 2, \"c\": 3 }"
	// array : "[ { \"d\": 4 }, 5 ]"
}

func flatText(t *testing.T, document string, options mapping.FlattenOptions) string {
	t.Helper()
	attributes, err := mapping.Flatten(json.RawMessage(document), options)
	require.NoError(t, err, document)
	return string(attributes.JSON())
}

func unflattenText(flat string) (string, error) {
	attributes, err := mapping.ParseDocument(json.RawMessage(flat))
	if err != nil {
		return "", err
	}
	document, err := mapping.Unflatten(attributes)
	return string(document), err
}

func TestFlattenedNames(t *testing.T) {
	for document, flat := range map[string]string{
		`{}`:                                 `{}`,
		`{"first name":1,"é@#-_":2}`:         `{"first name":1,"é@#-_":2}`,
		`{"p.q":1,"p":{"q":2}}`:              `{"p\\.q":1,"p.q":2}`,
		`{"a{0}":1,"a":[2]}`:                 `{"a\\{0\\}":1,"a{0}":2}`,
		`{"a\\":{"b":1}}`:                    `{"a\\\\.b":1}`,
		`{"":{"":[[1]]}}`:                    `{".{0}{0}":1}`,
		`{"a":[],"b":{},"c":null,"d":""}`:    `{"a":[],"b":{},"c":null,"d":""}`,
		`{"n":[9007199254740993,1.10,-0]}`:   `{"n{0}":9007199254740993,"n{1}":1.10,"n{2}":-0}`,
		`{"\ud800":"\udc00","\\ud800":1}`:    `{"\\ud800":"\udc00","\\\\ud800":1}`,
		`{"elasticsearch_json":{"kept":[]}}`: `{"\\elasticsearch_json.kept":[]}`,
	} {
		assert.Equal(t, flat, flatText(t, document, mapping.FlattenOptions{}))
		back, err := unflattenText(flat)
		require.NoError(t, err)
		assert.Equal(t, document, back)
	}
}

func TestFlattenKeepsTheOriginalJSON(t *testing.T) {
	flat := flatText(t, `{"elasticsearch_json": 1.0}`, mapping.FlattenOptions{KeepJSON: true})
	assert.Equal(t, `{"\\elasticsearch_json":1.0,"elasticsearch_json":"{\"elasticsearch_json\": 1.0}"}`, flat)
	back, err := unflattenText(flat)
	require.NoError(t, err)
	assert.Equal(t, `{"elasticsearch_json":1.0}`, back)
}

func TestExpandArraysGoesOneLevelDown(t *testing.T) {
	assert.Equal(t, `{"a{0}":"[1]","b":[],"c":"{\"d\":[2]}"}`,
		flatText(t, `{"a":[[1]],"b":[],"c":{"d":[2]}}`, mapping.FlattenOptions{Mode: mapping.ExpandArrays}))
}

func randomFlattenValue(random *rand.Rand, depth, kind int) string {
	pieces := []string{"a", "b", ".", "{", "}", "{0}", "0", `\\`, `\"`, `\n`, "é", " ", "u", "d800", mapping.JSONAttribute}
	leaves := []string{"null", "true", `""`, `"a.b"`, "1.10", "-0", "1E400", "99926275868403174266", `"\ud800"`}
	if kind > 1 || depth == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	var children []string
	taken := map[string]bool{}
	for range random.IntN(5) {
		child := randomFlattenValue(random, depth-1, random.IntN(4))
		key := ""
		for range random.IntN(4) {
			key += pieces[random.IntN(len(pieces))]
		}
		if kind == 1 {
			children = append(children, child)
		} else if !taken[key] {
			taken[key] = true
			children = append(children, `"`+key+`":`+child)
		}
	}
	if kind == 1 {
		return "[" + strings.Join(children, ",") + "]"
	}
	return "{" + strings.Join(children, ",") + "}"
}

func TestAllLevelsIsReversible(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for range 3000 {
		document := randomFlattenValue(random, 5, 0)
		back, err := unflattenText(flatText(t, document, mapping.FlattenOptions{}))
		require.NoError(t, err, document)
		require.Equal(t, document, back)
	}
}

func TestAllLevelsIsReversibleOnTheParserSuite(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "json"), "*.json"))
	require.NoError(t, err)
	require.Len(t, files, 95)
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		document := `{"v":` + string(text) + `}`
		if strings.Contains(file, "duplicated_key") {
			_, err := mapping.Flatten(json.RawMessage(document), mapping.FlattenOptions{})
			require.ErrorContains(t, err, `the key "a" occurs twice`)
			continue
		}
		back, err := unflattenText(flatText(t, document, mapping.FlattenOptions{}))
		require.NoError(t, err, file)
		assert.Equal(t, decode(document), decode(back), file)
	}
}

func TestUnflattenTakesNamesAsPeopleWriteThem(t *testing.T) {
	for flat, document := range map[string]string{
		`{"a{2}":3,"b.c":1,"a{0}":1}`:         `{"a":[1,null,3],"b":{"c":1}}`,
		`{"size {cm}":1,"a{1}b":2,"a{-1}":3}`: `{"size {cm}":1,"a{1}b":2,"a{-1}":3}`,
		`{"C:\\temp\\":1,"a{":2,"a{}":3}`:     `{"C:\\temp\\":1,"a{":2,"a{}":3}`,
	} {
		got, err := unflattenText(flat)
		require.NoError(t, err)
		assert.Equal(t, document, got)
	}
}

func TestUnflattenRefusesAttributesThatClash(t *testing.T) {
	for _, names := range [][2]string{{"a", "a.b"}, {"a.b", "a"}, {"a{0}", "a.b"}, {"a.b", "a{0}"}, {"a{1}", "a{01}"}} {
		_, err := unflattenText(fmt.Sprintf(`{%q:1,%q:2}`, names[0], names[1]))
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, fmt.Sprintf("%q and %q", names[0], names[1]))
	}
}

func TestFlattenRefusesBrokenDocuments(t *testing.T) {
	for document, cause := range map[string]string{
		``: "not a JSON object", `[1]`: "not a JSON object", `{"a":[1,`: "not valid JSON", `{"a":1} 2`: "text follows",
		`{"a":{"b"`: "not valid JSON", `{"a":[1}`: "not valid JSON", "{\"a\":\"\xe9\"}": "not UTF-8",
	} {
		_, err := mapping.Flatten(json.RawMessage(document), mapping.FlattenOptions{})
		require.ErrorIs(t, err, eserr.ErrInvalid, document)
		require.ErrorContains(t, err, cause)
	}
}

func TestFlatteningLimits(t *testing.T) {
	nested := func(levels int) string {
		return `{"a":` + strings.Repeat("[", levels-1) + `"[["` + strings.Repeat("]", levels-1) + "}"
	}
	back, err := unflattenText(flatText(t, nested(mapping.MaxNesting), mapping.FlattenOptions{}))
	require.NoError(t, err)
	assert.Equal(t, nested(mapping.MaxNesting), back)
	_, err = mapping.Flatten(json.RawMessage(nested(mapping.MaxNesting+1)), mapping.FlattenOptions{})
	require.ErrorIs(t, err, eserr.ErrTooLarge)

	for _, name := range []string{
		"a{999999999}", "a{1000000}", "a{99999999999999999999999}", "a" + strings.Repeat("{999999}", 30),
		strings.Repeat("a.", mapping.MaxNesting) + "a", "a" + strings.Repeat("{0}", mapping.MaxNesting),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := unflattenText(`{"` + name + `":1}`)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, eserr.ErrTooLarge, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20), name)
	}
}
