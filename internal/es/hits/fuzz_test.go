package hits_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
)

// plainDocument is a hit, or an entry of a multi-get, as a JSON library reads it.
type plainDocument struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Routing string          `json:"_routing"`
	Source  json.RawMessage `json:"_source"`
	SeqNo   *int64          `json:"_seq_no"`
	Found   *bool           `json:"found"`
	Error   json.RawMessage `json:"error"`
}

func (want plainDocument) requireEqual(t *testing.T, got hits.Doc) {
	require.Equal(t, []string{want.Index, want.ID, want.Routing, string(want.Source)}, []string{got.Index, got.ID, got.Routing, string(got.Source)})
	if want.SeqNo == nil {
		want.SeqNo = new(int64(-1))
	}
	require.Equal(t, *want.SeqNo, got.SeqNo)
}

func FuzzSearchRepliesAgreeWithAJSONLibrary(f *testing.F) {
	f.Add([]byte(pageWith(`{"a":[1.10,"\"}"]}`)))
	f.Add([]byte(`{"pit_id":"p","timed_out":false,"_shards":{"total":2,"successful":2},"hits":{"total":{"value":2,"relation":"eq"},"hits":[` +
		`{"_index":"i","_id":"\u00e9","_routing":"r","_seq_no":9007199254740993,"sort":[1]},{"_id":"b","_index":"j","_source": {} }]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		page, err := hits.ScanPage("read", bytes.Clone(body), nil)
		// The library refuses comments, repeated names and broken text, on which the two need not agree.
		if err != nil || !jsontext.Value(body).IsValid() {
			return
		}
		var want struct {
			TimedOut bool `json:"timed_out"`
			Hits     struct {
				Hits []plainDocument `json:"hits"`
			} `json:"hits"`
		}
		if jsonv2.Unmarshal(body, &want) != nil {
			return
		}
		require.False(t, want.TimedOut)
		require.Len(t, page.Docs, len(want.Hits.Hits))
		for i, hit := range want.Hits.Hits {
			hit.requireEqual(t, page.Docs[i])
		}
	})
}

// canned answers every request with its bytes.
type canned []byte

func (c canned) Perform(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(c))}, nil
}

// A "not found" leads to a delete, so it must come only from a reply that says so of that document.
func FuzzOnlyAMultiGetThatSaysSoMeansNotFound(f *testing.F) {
	f.Add([]byte(`{"docs":[{"_index":"i","_id":"a","found":false},{"_index":"i","_id":"b","found":true,"_seq_no":1,"_source":{"n":1.10}}]}`))
	f.Add([]byte(`{"docs":[{"_index":"i","_id":"a","error":{"type":"index_closed_exception"}},{"_index":"i","_id":"b","found":false}]}`))
	f.Add([]byte(`{"docs":[{"_index":"i","_id":"a","found":false}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		refs := []hits.Ref{{Index: "i", ID: "a"}, {Index: "i", ID: "b"}}
		results, err := hits.Get(t.Context(), &wire.Client{Transport: canned(body)}, refs)
		var want struct {
			Docs []plainDocument `json:"docs"`
		}
		if err != nil || jsonv2.Unmarshal(body, &want) != nil {
			return
		}
		require.Len(t, want.Docs, len(refs))
		for i, result := range results {
			if result.Err == nil {
				require.Equal(t, refs[i].ID, result.ID)
				require.Nil(t, want.Docs[i].Error)
				require.Equal(t, want.Docs[i].Found, &result.Found)
				want.Docs[i].requireEqual(t, result.Doc)
			}
		}
	})
}
