package mapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

func TestEachFormOfASchemaGivesItsBody(t *testing.T) {
	const (
		fields   = `{"properties":{"a":{"type":"long"}}}`
		body     = `{"mappings":` + fields + `}`
		reply    = `{"aliases":{"x":{}},"mappings":` + fields + `,"settings":{"index":{"uuid":"u","sort":{"field":["a"]},"blocks":{"write":"true"}}}}`
		reused   = `{"mappings":` + fields + `,"settings":{"index.sort.field":["a"]}}`
		usersOwn = `{"aliases":{"x":{}},"settings":{"hidden":true,"blocks":{"read":true}}}`
	)
	for _, c := range []struct{ file, body, warning string }{
		{reply, reused, ""},
		{`{"i":` + reply + `}`, reused, ""},
		{`{"i":` + reply + `,"j":` + reply + `}`, reused, ""},
		{usersOwn, usersOwn, ""},
		{`{"mappings":{"runtime":{"r":{"type":"long"}}}}`, `{"mappings":{"runtime":{"r":{"type":"long"}}}}`, ""},
		{`{"mappings":{"tweet":` + fields + `}}`, body, ""},
		{`{"i":{"mappings":{"_default_":{},"_doc":` + fields + `}}}`, body, ""},
		{`{"_doc":` + fields + `}`, body, ""},
		{`{"tweet":` + fields + `}`, body, `"tweet" is taken for the type`},
		{`{"mappings":{"doc":{"_all":{"enabled":true},` + fields[1:] + `}}`, body, `"_all" is left out`},
		{`{"name":"a","type":"long"}`, body, "list of one field"},
		{`[{"name":"a","type":"long"},{"name":"p","type":"scaled_float"}]`, body, `"p" is not declared`},
		{`{"name":"text","type":"keyword"}`, `{"mappings":{"properties":{"name":{"type":"text"},"type":{"type":"keyword"}}}}`, ""},
	} {
		schema, err := mapping.ReadSchema([]byte(c.file))
		require.NoError(t, err, c.file)
		assert.JSONEq(t, c.body, string(schema.Body), c.file)
		if c.warning == "" {
			assert.Empty(t, schema.Warnings, c.file)
		} else if assert.Len(t, schema.Warnings, 1, c.file) {
			assert.Contains(t, schema.Warnings[0], c.warning)
		}
	}
}

func TestAnUnclearSchemaIsRefused(t *testing.T) {
	for file, cause := range map[string]string{
		`{"mappings":{"user":{},"tweet":{}}}`:                      `"user" and "tweet"`,
		`{"i":{"mappings":{}},"j":{"mappings":{"dynamic":false}}}`: `"i" and "j"`,
		`{"name":"a","type":"long"} {"name":"a","type":"text"}`:    "both as long and as text",
		`{"name":"a","type":"long"} {"name":"b"}`:                  `unlike {"name":"b"}`,
	} {
		_, err := mapping.ReadSchema([]byte(file))
		require.ErrorIs(t, err, eserr.ErrInvalid, file)
		require.ErrorContains(t, err, cause)
	}
}
