package mapping_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

func TestSchemaDeclaresAttributes(t *testing.T) {
	for declaration, field := range map[string]string{
		`"text"`:                 `{"type":"text"}`,
		`"string"`:               `{"type":"text"}`,
		`"string,Analyzed"`:      `{"type":"text"}`,
		`"String, not_analyzed"`: `{"type":"keyword"}`,
		`{"type":"string","index":"NotAnalyzed"}`: `{"type":"keyword"}`,
		`{"type":"keyword","index":false}`:        `{"type":"keyword","index":false}`,
		`"integer,NotIndexed"`:                    `{"type":"long","index":false}`,
		`"json,NotIndexed"`:                       `{"type":"object","enabled":false}`,
		`"date"`:                                  `{"type":"date"}`,
		`"float"`:                                 `{"type":"float"}`,
	} {
		for _, name := range []string{"a", "mappings", "properties"} {
			body, err := mapping.ParseSchema(json.RawMessage(`{"` + name + `":` + declaration + `}`))
			require.NoError(t, err, declaration)
			assert.JSONEq(t, `{"mappings":{"properties":{"`+name+`":`+field+`}}}`, string(body))
		}
	}
}

func TestSchemaSpellings(t *testing.T) {
	const mappings = `{"properties":{"a.b":{"type":"long"}}}`
	for _, schema := range []string{
		`{"a{0}.b":"long","a{1}.b":"integer"}`, `{"a{}.b":"long"}`, mappings,
		`{"mappings":` + mappings + `}`, `{"ships":{"mappings":` + mappings + `}}`,
	} {
		body, err := mapping.ParseSchema(json.RawMessage(schema))
		require.NoError(t, err, schema)
		assert.JSONEq(t, `{"mappings":`+mappings+`}`, string(body))
	}
}

func TestSchemaErrorsNameTheCause(t *testing.T) {
	for schema, cause := range map[string]string{
		`{"a":"txet"}`:                     `attribute "a": unknown type "txet"`,
		`{"a":"keyword,Analyzed"}`:         `keyword cannot be "Analyzed"`,
		`{"a":{"type":"text","indx":"x"}}`: `unknown setting "indx"`,
		`{"a":3}`:                          `3 is neither`,
		`{"a..b":"text"}`:                  `is empty`,
		`{"a{0}":"text","a{1}":"long"}`:    `declared both`,
		`{"a":"text",}`:                    `not valid JSON`,
	} {
		_, err := mapping.ParseSchema(json.RawMessage(schema))
		require.ErrorIs(t, err, eserr.ErrInvalid, schema)
		require.ErrorContains(t, err, cause)
	}
}
