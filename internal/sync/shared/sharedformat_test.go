package shared

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layout lists the fields that JSON would hold of a type. Other packages' formats have versions of their own.
func layout(path string, of reflect.Type) string {
	switch {
	case of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice || of.Kind() == reflect.Map:
		return layout(path+" "+of.Kind().String(), of.Elem())
	case of.Kind() != reflect.Struct:
		return path + " " + of.Kind().String() + "\n"
	case !strings.Contains(of.PkgPath(), "/internal/"):
		return path + " " + of.String() + "\n"
	}
	var lines strings.Builder
	for field := range of.Fields() {
		if field.Anonymous {
			lines.WriteString(layout(path, field.Type))
		} else if field.IsExported() && field.Tag.Get("json") != "-" {
			lines.WriteString(layout(strings.TrimSpace(path+" "+field.Name+" "+field.Tag.Get("json")), field.Type))
		}
	}
	return lines.String()
}

// Workers of two releases can meet in one run, and JSON would read a renamed field as zero.
func TestASharedRunsEntriesChangeOnlyWithTheirFormat(t *testing.T) {
	listed, err := os.ReadFile(fmt.Sprintf("testdata/shared-format%d.txt", sharedFormat))
	require.NoError(t, err)
	assert.Equal(t, string(listed), layout("head", reflect.TypeFor[runHead]())+layout("part", reflect.TypeFor[partState]()))
}
