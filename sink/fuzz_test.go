package sink

import (
	"encoding/json"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

func FuzzBulkRepliesAgreeWithAJSONLibrary(f *testing.F) {
	f.Add([]byte(`{"items":[{"create":{"_index":"i","status":201,"result":"created","_seq_no":9007199254740993,"_primary_term":1}},` +
		`{"delete":{"status":409,"error":{"type":"version_conflict_engine_exception","reason":"\"x\""}}}]}`))
	f.Add([]byte(`{"items":[{"index":{"status":200,"result":"noop","error":null}},{"index":{"status":201,"result":"created","failure_store":"used"}}]}`))
	f.Add([]byte(`{"items":[{},{"index":{"status":200,"result":"updated"},"delete":{"status":200,"result":"deleted"}}]}`))
	f.Add([]byte(`{"items":[{"index":{"status":200,"result":"updated"}},{"index":{"status":200,"result":"updated"}}]}<html>`))
	f.Fuzz(func(t *testing.T, reply []byte) {
		answers, err := parseAnswers(reply, nil, 2)
		if err != nil {
			return
		}
		require.True(t, json.Valid(reply))
		var want struct {
			Items []map[string]struct {
				Index  string    `json:"_index"`
				Status int       `json:"status"`
				Result string    `json:"result"`
				SeqNo  int64     `json:"_seq_no"`
				Error  *struct{} `json:"error"`
			} `json:"items"`
		}
		if jsonv2.Unmarshal(reply, &want) != nil {
			return // A repeated name or broken text, on which the two need not agree.
		}
		require.Len(t, want.Items, len(answers))
		for i, got := range answers {
			require.Len(t, want.Items[i], 1, "an answer would go to its neighbour")
			for _, item := range want.Items[i] {
				require.Equal(t, item.Index, got.index)
				require.Equal(t, item.Status, got.status)
				require.Equal(t, item.SeqNo, got.seqNo)
				require.Equal(t, item.Error != nil, got.cause != nil)
				require.True(t, got.outcome == Failed || got.outcome.String() == item.Result)
			}
		}
	})
}
