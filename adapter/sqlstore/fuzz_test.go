package sqlstore

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/value/digest"
)

func FuzzItemLinesRoundTrip(f *testing.F) {
	f.Add([]byte(`{"id":"a","shapes":["s"],"name":"X","owner":"o","locator":{"index":"i","elasticsearchId":"1"},"properties":{"n":1.10},"links":[{"name":"n","target":"b"}]}`))
	f.Add([]byte("[{\"id\":\"a\",\n\"properties\":null},{\"id\":\"b\"}]\n{\"id\":\"c\""))
	f.Fuzz(func(t *testing.T, file []byte) {
		for lines, err := range batchesOfLines(bytes.NewReader(file)) {
			if err != nil {
				require.ErrorIs(t, err, eserr.ErrInvalid)
				require.Regexp(t, `line [1-9]`, err.Error())
			}
			for _, line := range lines {
				require.NotEmpty(t, line.ID)
				require.True(t, line.number >= 1 && line.number <= 1+countLines(file))
				written, err := json.Marshal(line.itemLine)
				require.NoError(t, err)
				var again itemLine
				require.NoError(t, again.parse(written), "%s", written)
				require.Equal(t, line.ID, again.ID)
				require.ElementsMatch(t, line.Links, again.Links)
				require.True(t, line.Properties == nil || digest.Equal(line.Properties, again.Properties))
			}
		}
	})
}
