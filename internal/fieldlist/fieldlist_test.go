package fieldlist_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/fieldlist"
)

func TestWhichFieldsTheSourceLacks(t *testing.T) {
	for source, want := range map[string][]string{
		`{}`:                                    nil,
		`{"enabled":false}`:                     {"a", "a.b", "a.c", "ab"},
		`{"excludes":["a"]}`:                    {"a", "a.b", "a.c"},
		`{"excludes":["*b"]}`:                   {"a.b", "ab"},
		`{"includes":["a.b"]}`:                  {"a.c", "ab"},
		`{"includes":["a"],"excludes":["a.c"]}`: {"a.c", "ab"},
	} {
		fields, err := fieldlist.Parse([]byte(`{"_source":` + source + `,"properties":{
			"a":{"properties":{"b":{"type":"long"},"c":{"type":"long"}}},"ab":{"type":"text","fields":{"raw":{"type":"keyword"}}}}}`))
		require.NoError(t, err)
		var excluded []string
		for _, field := range fields {
			if field.Excluded {
				excluded = append(excluded, field.Name)
			}
		}
		assert.Equal(t, want, excluded, source)
	}
}
