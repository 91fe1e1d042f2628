package source_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

func TestDocumentsAreDecodedExactlyOrNamed(t *testing.T) {
	t.Parallel()
	box := servertest.NewSandbox(t)
	box.Do(http.MethodPut, "/"+box.Index, `{"settings":{"number_of_shards":2}}`)
	box.Put(box.Index+"/big", `{"n":9007199254740993}`)
	box.Put(box.Index+"/small", `{"n":1}`)
	box.Do(http.MethodPost, "/"+box.Index+"/_refresh", "")

	var found []string
	sorted := source.Request{Indices: []string{box.Index}, Body: []byte(`{"sort":["n"]}`)}
	for document, err := range source.Documents[map[string]any](t.Context(), box.Server, sorted) {
		require.NoError(t, err)
		found = append(found, document.ID+" "+document.Value["n"].(json.Number).String())
	}
	assert.Equal(t, []string{"small 1", "big 9007199254740993"}, found)

	var last error
	for _, err := range source.Documents[struct{ N int8 }](t.Context(), box.Server, source.Request{Indices: []string{box.Index}}) {
		last = err
	}
	require.ErrorContains(t, last, `"big"`)
}
