package mapping_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

var twoPairs = []string{
	`{"ships":"starship","planets":"planet"}`,
	`[{"ships":"starship"},{"planets":"planet"}]`,
	`{"ships":"starship"}, {"planets":"planet"}`,
	`"{"ships":"starship"}, {"planets":"planet"}"`,
	`"{\"ships\":\"starship\",\"planets\":\"planet\"}"`,
	`{\"ships\":\"starship\",\"planets\":\"planet\"}`,
	`”{“ships”:“starship”}, {“planets”:“planet}”`,
	`{ships : starship}, {planets : planet}`,
	`{ships:starship}{planets:planet}`,
	`'{'ships': 'starship', 'planets': 'planet',}'`,
	`[{‘ships’: ‘starship’}, {‘planets’: ‘planet’}]`,
	`ships:starship,planets:planet`,
	`["ships:starship", "planets:planet"]`,
	"\ufeffships: starship\r\nplanets:\u00a0planet\r\n",
	`Ships: starship; PLANETS: planet; ships: starship`,
	`[{"index":"ships","shape":"starship"},{"shapeId":"planet","index":"planets"}]`,
}

func TestParseIndices(t *testing.T) {
	cases := map[string]mapping.Indices{
		`”{“index1”:“shapeId1”}, {“index2”:“shapeId2},…{“indexn”:”shapeIdn”}”`: {
			{Index: "index1", Shape: "shapeId1"}, {Index: "index2", Shape: "shapeId2"}, {Index: "indexn", Shape: "shapeIdn"},
		},
		`{subscribed_requirements : requirement}`: {{Index: "subscribed_requirements", Shape: "requirement"}},
		`{"My Parts": "Part, spare"}`:             {{Index: "my_parts", Shape: "Part, spare"}},
		`{blocks: sysml:Block}, logs-*`:           {{Index: "blocks", Shape: "sysml:Block"}, {Index: "logs-*"}},
		`{“parts”: “Spare Part”}`:                 {{Index: "parts", Shape: "Spare Part"}},
		`2024`:                                    {{Index: "2024"}},
	}
	for _, text := range twoPairs {
		cases[text] = mapping.Indices{{Index: "ships", Shape: "starship"}, {Index: "planets", Shape: "planet"}}
	}
	for _, text := range []string{`a,b`, ` a , b, `, `a b`, `["a","b"]`, `"a","b"`, `"a, b"`, `[a, b]`, `{a}, {b}`, `{"a":null,"b":""}`, `'a' 'b'`} {
		cases[text] = mapping.Indices{{Index: "a"}, {Index: "b"}}
	}
	for _, text := range []string{"", " \n", `""`, `“”`, `[]`, `{}`} {
		cases[text] = nil
	}
	for text, want := range cases {
		got, err := mapping.ParseIndices(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestUnreadableIndicesNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		`{"ships":"starship"`:       `bracket '{'`,
		`{"ships":`:                 `bracket '{'`,
		`{"ships": 5}`:              `the shape of "ships" is 5`,
		`{"a": {"b": "c"}}`:         `the shape of "a"`,
		`{"a":"x","a":"y"}`:         `duplicate`,
		`[1]`:                       `neither a name nor a pair`,
		`ships:`:                    `no shape`,
		`:starship`:                 `no index`,
		`ships=starship`:            `put a colon`,
		`a:x b:y`:                   `a comma is missing`,
		`{“a”:“x, y”}`:              `"y" could be an index or part`,
		`a/b`:                       `cannot contain '/'`,
		`_all`:                      `cannot begin with '_'`,
		`logs,-logs-old`:            `cannot begin with '-'`,
		`logs-*,-logs-old:log`:      `takes no shape`,
		`http://localhost:9200`:     `URL`,
		`parts:Part, parts:part`:    `shapes "Part" and "part" clash`,
		strings.Repeat("a", 256):    `at most 255 bytes`,
		strings.Repeat("a,", 40000): `the limit is`,
	} {
		_, err := mapping.ParseIndices(text)
		assert.ErrorContains(t, err, cause, "%.40s", text)
		assert.ErrorIs(t, err, eserr.ErrInvalid, "%.40s", text)
	}
}

func TestShapeOfAndIndexFor(t *testing.T) {
	indices, err := mapping.ParseIndices(`logs-*-eu:log, logs-a-eu:audit, ships:starship, old:starship, part, *x`)
	require.NoError(t, err)
	for index, want := range map[string]string{
		"logs-b-eu": "log", "logs-a-eu": "audit", "part": "part", "box": "box", "logs-eu": "", ".box": "", "other": "",
	} {
		shape, listed := indices.ShapeOf(index)
		assert.Equal(t, want, shape, index)
		assert.Equal(t, want != "", listed, index)
	}
	for shape, want := range map[string]string{"starship": "ships", "part": "part", "log": "log", "Spare Part": "spare_part"} {
		index, _, err := indices.IndexFor(shape)
		require.NoError(t, err)
		assert.Equal(t, want, index)
	}
	_, _, err = indices.IndexFor("Part")
	assert.ErrorContains(t, err, `shapes "part" and "Part" clash`)
}

func FuzzParseIndices(f *testing.F) {
	for _, text := range twoPairs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		indices, err := mapping.ParseIndices(text)
		if err != nil {
			return
		}
		for _, binding := range indices {
			require.Equal(t, strings.ToLower(binding.Index), binding.Index)
			_, listed := indices.ShapeOf(binding.Index)
			require.True(t, listed)
		}
	})
}
