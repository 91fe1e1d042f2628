package source

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireStable demands that what can be read is written in a form that reads back to the same form.
func requireStable[T json.Marshaler](t *testing.T, text []byte) {
	var first, second T
	if json.Unmarshal(text, &first) != nil {
		return
	}
	written, err := first.MarshalJSON()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(written, &second))
	rewritten, err := second.MarshalJSON()
	require.NoError(t, err)
	require.Equal(t, string(written), string(rewritten))
}

func FuzzCursorsAndCheckpointsRoundTrip(f *testing.F) {
	for _, seed := range []string{goldenPartition, goldenSlice, goldenCursor, goldenCheckpoint, goldenUnavailable, "null"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		requireStable[Cursor](t, text)
		requireStable[Checkpoint](t, text)
		requireStable[Partition](t, text)
	})
}

func FuzzASearchBodyKeepsItsQuery(f *testing.F) {
	f.Add([]byte(`{"query":{"term":{"n":9007199254740993}},"sort":"n","size":5,"_source":{"excludes":["x"]},"from":0}`))
	f.Add([]byte(`{"sort":[{"_doc":"asc"}],"stored_fields":["a"],"_source":null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		parsed, err := Request{Body: body}.parse()
		var want object
		if err != nil || json.Unmarshal(body, &want) != nil {
			return
		}
		if query := string(want["query"]); query != "" && query != "null" {
			require.Equal(t, query, string(parsed.filtered(nil)))
		}
		require.True(t, json.Valid(parsed.filtered([]json.RawMessage{matchNone})))
		askForVectors(parsed.rest)
		require.True(t, json.Valid(parsed.rest.encode()))
		for key := range parsed.rest {
			require.Empty(t, refusal(key))
		}
	})
}
