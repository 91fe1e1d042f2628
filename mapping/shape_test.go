package mapping_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

var xWing = mapping.Locator{Index: "ships", ID: "12"}

func TestValuesSurviveTheRoundTripExactly(t *testing.T) {
	const source = `{"n":9007199254740993,"d":1.10,"e":1e400,"z":-0,"null":null,"s":"","l":[],"o":{},"<\"":"<&\ud800\u00e9","\udc00":[ 1.0 ]}`
	item, err := mapping.Shapes{}.ToItem("fleet", "starship", xWing, json.RawMessage(source))
	require.NoError(t, err)
	assert.Equal(t, mapping.Item{
		ID: "es:fleet:ships:12", Shapes: []string{"starship"}, Name: "12", Properties: json.RawMessage(source),
		Owner: "fleet", Locator: xWing,
	}, item)
	document, err := mapping.Shapes{}.ToDocument("starship", item)
	require.NoError(t, err)
	assert.Equal(t, source, string(document))
}

func TestWhatIsNoObjectIsRefused(t *testing.T) {
	for _, text := range []string{`[]`, `null`, ` `, `{"a":1`, `{"a":}`, `{"a":1,"a":2}`, `{"a":1 /* x */}`, `{} {}`, "{\"a\":\"\xff\"}"} {
		_, err := mapping.ParseObject(json.RawMessage(text))
		assert.Error(t, err, text)
	}
}

func TestDeclaredShapeRenamesAndFilters(t *testing.T) {
	shapes, err := mapping.ParseShapes([]byte(`{"starship": {"name": "title", "properties": {"built": {"type": "Timestamp", "field": "built_at"}}}}`))
	require.NoError(t, err)
	item, err := shapes.ToItem("fleet", "starship", xWing, json.RawMessage(`{"title":"X-wing","secret":1,"built":2,"built_at":"1977-05-25"}`))
	require.NoError(t, err)
	assert.Equal(t, "X-wing", item.Name)
	assert.Equal(t, `{"title":"X-wing","built":"1977-05-25"}`, string(item.Properties))

	document, err := shapes.ToDocument("starship", mapping.Item{Properties: json.RawMessage(`{"note":1,"built":0}`)})
	require.NoError(t, err)
	assert.Equal(t, `{"built_at":0}`, string(document))
	assert.Equal(t, `{"date_detection":false,"properties":{"built_at":{"type":"date"}}}`, string(shapes["starship"].IndexMapping()))

	_, err = shapes.ToItem("fleet", "starship", xWing, json.RawMessage(`{"built_at":"long ago"}`))
	assert.EqualError(t, err, `property "built": "long ago" does not fit the type timestamp`)
	assert.ErrorIs(t, err, eserr.ErrInvalid)
	_, err = shapes.ToDocument("starship", mapping.Item{Properties: json.RawMessage(`{"built":true}`)})
	assert.ErrorIs(t, err, eserr.ErrInvalid)
}

func TestNestedFieldIsNotPassedOverInSilence(t *testing.T) {
	shape := mapping.Shape{Properties: map[string]mapping.Property{"city": {Field: "address.city"}}}
	_, err := mapping.Shapes{"s": shape}.ToItem("c", "s", xWing, json.RawMessage(`{"address":{"city":"Theed"}}`))
	assert.ErrorContains(t, err, `declare "address"`)
}

func TestWrongShapesNameTheField(t *testing.T) {
	for text, cause := range map[string]string{
		`{"s": {"properties": {"p": {"type": "date"}}}}`:        `shape "s": property "p": unknown type "date"`,
		`{"s": {"properties": {"p": {"field": "q"}, "q": {}}}}`: `"p" and "q" both use the field "q"`,
		"{\"s\": {\n\"propertys\": {}}}":                        `line 2: "/s/propertys" is not a known key`,
		`{"s": {"properties": {"p": "text"}}}`:                  `"/s/properties/p" has the wrong kind`,
		`{"s": {}, "s": {}}`:                                    `duplicate`,
		"{\n\n\"s\": {":                                         `line 3: not valid JSON`,
		``:                                                      `not valid JSON`,
	} {
		_, err := mapping.ParseShapes([]byte(text))
		assert.ErrorContains(t, err, cause, text)
		assert.ErrorIs(t, err, eserr.ErrInvalid, text)
	}
}

func TestWhatFitsEachType(t *testing.T) {
	for kind, values := range map[mapping.Type]struct{ fit, misfit []string }{
		mapping.Text:      {[]string{`""`, `["a",null]`}, []string{`1`, `{}`, `["a",1]`}},
		mapping.Keyword:   {[]string{`"a"`}, []string{`true`}},
		mapping.HTML:      {[]string{`"<b>&amp;</b>"`}, []string{`1`}},
		mapping.Integer:   {[]string{`-1`, `1.0`, `1e3`, `99926275868403174266`}, []string{`1.5`, `1e-1`, `"1"`, `1e999999999`}},
		mapping.Decimal:   {[]string{`1`, `0.1000000000000000000001`}, []string{`"1.5"`, `false`}},
		mapping.Boolean:   {[]string{`true`, `false`}, []string{`"true"`, `0`}},
		mapping.Binary:    {[]string{`"AAE="`, `""`}, []string{`"AAE"`, `"AA\nE="`, `"é"`, `1`}},
		mapping.JSON:      {[]string{`{"a":[1,"b"]}`, `"{"`, `1`}, nil},
		mapping.Timestamp: {nil, []string{`""`, `"01/02/2024"`, `"2024-02-30"`, `true`, `1e30`, `"2024-01-01T00:00:00.0000000001Z"`}},
	} {
		for _, value := range append(values.fit, `null`, `[]`) {
			form, err := kind.Comparable(json.RawMessage(value))
			require.NoError(t, err, "%s %s", kind, value)
			assert.Equal(t, value, string(form))
		}
		for _, value := range values.misfit {
			_, err := kind.Comparable(json.RawMessage(value))
			assert.ErrorContains(t, err, "does not fit the type "+string(kind), value)
		}
	}
}

func TestGoldenTimestampForms(t *testing.T) {
	for want, spellings := range map[string][]string{
		`"2020-01-01T00:00:00Z"`: {
			`"2020"`, `"2020-01-01"`, `"2020-01-01T00:00"`, `"2020-01-01T00:00:00.000Z"`, `"2020-01-01T01:00:00+01:00"`,
			`"2019-12-31T19:00:00-0500"`, `1577836800000`, `1.5778368e12`, `"1577836800000"`,
		},
		`"2020-01-01T00:00:00.000000001Z"`: {`"2020-01-01T00:00:00.000000001"`, `1577836800000.000001`},
		`["1969-12-31T23:59:59.999Z"]`:     {`[-1]`},
	} {
		for _, spelling := range spellings {
			form, err := mapping.Timestamp.Comparable(json.RawMessage(spelling))
			require.NoError(t, err)
			assert.Equal(t, want, string(form), spelling)
		}
	}
}
