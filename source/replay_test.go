package source_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/source"
)

const replayedHits = 10_000

// replay answers from memory, so that only the client's work is measured. It has one shard of
// documents of about 800 bytes.
type replay struct {
	pages [][]byte
	next  int
}

func newReplay() *replay {
	r := &replay{}
	lines := strings.Repeat(`{"sku":"AB-123456","title":"A thing with a \"name\"","price":12.50,"count":3},`, 9)
	for first := 0; first < replayedHits; first += 1000 {
		page := fmt.Appendf(nil, `{"pit_id":"p","timed_out":false,"_shards":{"total":1,"successful":1},`+
			`"hits":{"total":{"value":%d,"relation":"eq"},"hits":[`, replayedHits)
		for n := first; n < first+1000; n++ {
			page = fmt.Appendf(page, `{"_index":"orders","_id":"%020d","_seq_no":%[1]d,"_primary_term":1,"_score":null,`+
				`"_source":{"number":%[1]d,"placed":"2024-01-02T03:04:05Z","paid":true,"lines":[%s{}]},"sort":[%[1]d]},`, n, lines)
		}
		r.pages = append(r.pages, append(page[:len(page)-1], "]}}"...))
	}
	return r
}

func (r *replay) Perform(request *http.Request) (*http.Response, error) {
	body := []byte(`{"orders":{"settings":{"index.uuid":"u","index.number_of_shards":"1"}}}`)
	switch request.URL.Path {
	case "/":
		body = []byte(`{"version":{"number":"9.0.0"}}`)
	case "/orders/_pit":
		body, r.next = []byte(`{"id":"p"}`), 0
	case "/_search":
		body = r.pages[r.next]
		r.next++
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func replayedRead(t testing.TB, transport *replay) func() {
	t.Helper()
	src, err := source.NewBuilder[int]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
		SearchRequestFn(func() source.Request { return source.Request{Indices: []string{"orders"}} }).
		MapToItemFn(func(hit source.Hit) (int, error) { return len(hit.Source), nil }).
		Build()
	require.NoError(t, err)
	return func() {
		read := 0
		for _, err := range src.All(t.Context()) {
			if err != nil {
				t.Fatal(err)
			}
			read++
		}
		require.Equal(t, replayedHits, read)
	}
}

func TestAHitCostsLessThanOneAllocation(t *testing.T) {
	assert.Less(t, testing.AllocsPerRun(2, replayedRead(t, newReplay()))/replayedHits, 1.0)
}

func BenchmarkRead(b *testing.B) {
	transport := newReplay()
	read := replayedRead(b, transport)
	allocations := testing.AllocsPerRun(1, read)
	b.SetBytes(int64(len(bytes.Join(transport.pages, nil))))
	for b.Loop() {
		read()
	}
	b.ReportMetric(allocations/replayedHits, "allocs/hit")
}
