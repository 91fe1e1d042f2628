package hits_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
)

func pageWith(source string) string {
	return `{"_shards":{"total":1,"successful":1},"hits":{"total":{"value":1,"relation":"eq"},"hits":[` +
		`{"_index":"i","_id":"\u00e9","_routing":"r","_seq_no":9007199254740993,"_primary_term":2,"_source": ` + source + ` ,"sort":[1]}]}}`
}

func TestScanPage(t *testing.T) {
	page, err := hits.ScanPage("read", []byte(pageWith(`{"a": 1.10}`)), nil)
	require.NoError(t, err)
	assert.EqualValues(t, 1, page.Total)
	assert.Equal(t, []hits.Doc{{
		Index: "i", ID: "é", Routing: "r", SeqNo: 9007199254740993, PrimaryTerm: 2, Source: []byte(`{"a": 1.10}`), Sort: []byte(`[1]`),
	}}, page.Docs)
}

func TestMalformedPagesAreRefused(t *testing.T) {
	whole := pageWith(`{"a":[1,"/"]}`)
	bad := []string{whole + "x", whole + whole, whole + `"`, strings.Replace(whole, `"_id"`, `"id"`, 1), `{"hits":{"hits":[]}}`, `null`}
	for cut := range len(whole) {
		bad = append(bad, whole[:cut])
	}
	for _, source := range []string{
		`{"a":1,}`, `{"a":[1,]}`, `{"a":01}`, `{"a":1.}`, `{"a":tru}`, `{"a":NaN}`, `{a:1}`, `{"a":"\x"}`, `{"a":"\u12"}`,
		"{\"a\":\"\n\"}", `{"a":[1}}`, `{"a":1 "b":2}`, `[1]`, `null`, strings.Repeat(`{"a":`, 1_000_000),
	} {
		bad = append(bad, pageWith(source))
	}
	for _, body := range bad {
		_, err := hits.ScanPage("read", []byte(body), nil)
		require.ErrorIs(t, err, eserr.ErrIncomplete, "%.300s", body)
		require.Less(t, len(err.Error()), 300)
	}
}

func TestEveryValidValuePassesUnchanged(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "json"), "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		value, err := os.ReadFile(file)
		require.NoError(t, err)
		source := `{"v":` + string(value) + `}`
		page, err := hits.ScanPage("read", []byte(pageWith(source)), nil)
		require.NoError(t, err, file)
		assert.Equal(t, source, string(page.Docs[0].Source))
	}
}

func FuzzScanPage(f *testing.F) {
	for _, source := range []string{`{}`, `{"a":"\ud800"}`, `{"a":1 /* b */}`, `{} // c`, "\uFEFF{}"} {
		f.Add([]byte(pageWith(source)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if page, err := hits.ScanPage("read", bytes.Clone(body), nil); err == nil {
			for _, doc := range page.Docs {
				require.True(t, doc.Source == nil || json.Valid(doc.Source), "%s", doc.Source)
			}
		}
	})
}

func start(t *testing.T) (*estest.Server, *faultproxy.Proxy, *wire.Client, string) {
	t.Helper()
	server := estest.Start(t)
	proxy, index := faultproxy.Start(t, server.URL(), nil), server.IndexName(t)
	server.Do(t, "PUT", "/"+index, `{"settings":{"number_of_shards":3,"refresh_interval":-1},"mappings":{"dynamic":false}}`)
	return server, proxy, &wire.Client{Transport: proxy, Retry: retry.Policy{Retries: 2, Delay: time.Millisecond}}, index
}

func TestGetAnswersEachDocumentAlone(t *testing.T) {
	server, _, client, index := start(t)
	server.Do(t, "PUT", "/"+index+"/_doc/a%2Fb%23%22?routing=r", `{"n": 1.10,"s":"\ud800"}`)
	server.Do(t, "PUT", "/"+index+"/_doc/comment", `{"n":1/**/}`)
	server.Do(t, "PUT", "/"+index+"/_doc/open-comment", `{"n":1} // x`)
	server.Do(t, "PUT", "/"+index+"-closed", "")
	server.Do(t, "POST", "/"+index+"-closed/_close", "")
	server.Do(t, "PUT", "/"+index+"-sourceless", `{"mappings":{"_source":{"enabled":false}}}`)
	server.Do(t, "PUT", "/"+index+"-sourceless/_doc/a", `{}`)

	results, err := hits.Get(t.Context(), client, []hits.Ref{
		{Index: index, ID: `a/b#"`, Routing: "r"},
		{Index: index, ID: `a/b#"`, Routing: "r", NoSource: true},
		{Index: index, ID: "absent"},
		{Index: index, ID: "comment"},
		{Index: index, ID: "open-comment"},
		{Index: index + "-none", ID: "a"},
		{Index: index + "-closed", ID: "a"},
		{Index: index + "-sourceless", ID: "a"},
		{Index: index},
	})
	require.NoError(t, err)
	found := hits.Result{Found: true, Doc: hits.Doc{Index: index, ID: `a/b#"`, Routing: "r", PrimaryTerm: 1}}
	assert.Equal(t, found, results[1])
	found.Source = []byte(`{"n": 1.10,"s":"\ud800"}`)
	assert.Equal(t, found, results[0])
	assert.Equal(t, hits.Result{Doc: hits.Doc{Index: index, ID: "absent", SeqNo: -1}}, results[2])
	assert.Equal(t, `{"n":1    }`, string(results[3].Source))
	for i, want := range []error{eserr.ErrInvalid, eserr.ErrIndexNotFound, eserr.ErrIndexClosed, eserr.ErrInvalid, eserr.ErrInvalid} {
		require.ErrorIs(t, results[4+i].Err, want, "result %d", 4+i)
		assert.False(t, results[4+i].Found)
	}
}

func TestGetSplitsWhatIsTooLarge(t *testing.T) {
	server, proxy, client, index := start(t)
	var refs []hits.Ref
	for n, size := range []int{400, 400, 2000, 400, 400} {
		server.Do(t, "PUT", fmt.Sprintf("/%s/_doc/%d", index, n), `{"s":"`+strings.Repeat("x", size)+`"}`)
		refs = append(refs, hits.Ref{Index: index, ID: fmt.Sprint(n)})
	}
	client.MaxReply = 1200
	proxy.SetHook(func(c *faultproxy.Call) {
		if bytes.Count(c.Body, []byte("_id")) > 3 {
			c.Answer(413, "")
		}
	})
	results, err := hits.Get(t.Context(), client, refs)
	require.NoError(t, err)
	for n, result := range results {
		assert.Equal(t, refs[n].ID, result.ID)
		assert.Equal(t, n != 2, result.Found)
	}
	require.ErrorIs(t, results[2].Err, eserr.ErrTooLarge)
}

func TestGetRetriesAndNeverGuessesAbsence(t *testing.T) {
	server, proxy, client, index := start(t)
	server.Do(t, "PUT", "/"+index+"/_doc/a", `{}`)
	refs := []hits.Ref{{Index: index, ID: "a"}, {Index: index, ID: "b"}}
	unavailable := func(c *faultproxy.Call) {
		reply := c.Forward()
		reply.Body = bytes.Replace(reply.Body, []byte(`"found":false`), []byte(`"error":{"type":"no_shard_available_action_exception"}`), 1)
	}
	var calls atomic.Int64
	proxy.SetHook(func(c *faultproxy.Call) {
		switch calls.Add(1) {
		case 1:
			c.CutOff()
		case 2:
			unavailable(c)
		}
	})
	results, err := hits.Get(t.Context(), client, refs)
	require.NoError(t, err)
	assert.True(t, results[0].Found)
	require.NoError(t, results[1].Err)
	assert.JSONEq(t, `{"docs":[{"_index":"`+index+`","_id":"b"}]}`, string(proxy.Requests()[2].Body))

	proxy.SetHook(unavailable)
	results, err = hits.Get(t.Context(), client, refs)
	require.NoError(t, err)
	assert.True(t, results[0].Found)
	require.ErrorContains(t, results[1].Err, "no_shard_available_action_exception")

	const a, b = `{"_index":"i","_id":"a","found":false}`, `{"_index":"i","_id":"b","found":false}`
	for _, docs := range []string{a, b + "," + a, a + "," + b + "," + b, a + `,{"_index":"i","_id":"b"}`} {
		proxy.SetHook(func(c *faultproxy.Call) { c.Answer(200, `{"docs":[`+docs+`]}`) })
		_, err = hits.Get(t.Context(), client, refs)
		require.ErrorIs(t, err, eserr.ErrIncomplete, docs)
	}
}
