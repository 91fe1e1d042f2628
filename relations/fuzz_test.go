package relations_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/relations"
)

func FuzzEntriesRoundTrip(f *testing.F) {
	f.Add([]byte(`{"sourceLocator":{"index":"ships","elasticsearchId":12},"relationExternalName":"Orbits","targetLocator.index":"p","targetLocator.elasticsearchId":"1"}`))
	f.Add([]byte(`{"formatVersion":1,"sourceLocator":{"index":"a","elasticsearchId":"\ud800"},"targetLocator":{},"targetItemId":"b","targetOwnership":{"owner":"plm","type":null}}`))
	f.Fuzz(func(t *testing.T, source []byte) {
		entry, err := relations.Decode("id", source)
		if err != nil {
			require.ErrorContains(t, err, `relation entry "id"`)
			return
		}
		require.NotEmpty(t, entry.SourceLocator.ID)
		require.NotEmpty(t, entry.TargetLocator.ID+entry.TargetItemID)
		written, err := entry.Encode()
		require.NoError(t, err)
		again, err := relations.Decode("id", written)
		require.NoError(t, err)
		owned := &entry.TargetOwnership
		owned.Type, owned.Status, owned.DataSourceType = cmp.Or(owned.Type, "UNKNOWN"), cmp.Or(owned.Status, "UNKNOWN"), cmp.Or(owned.DataSourceType, "ELASTICSEARCH")
		require.Equal(t, entry, again)
	})
}
