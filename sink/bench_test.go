package sink_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/sink"
)

// lineCounter counts a request's lines without keeping them.
type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// BenchmarkWriter measures the client's own work for a document of about 800 bytes.
func BenchmarkWriter(b *testing.B) {
	full := createdReply(1000)
	client := newClient(b, sink.Config{Transport: transportFunc(func(request *http.Request) (*http.Response, error) {
		var lines lineCounter
		if _, err := io.Copy(&lines, request.Body); err != nil || lines == 2000 {
			return respond(http.StatusOK, full)
		}
		return respond(http.StatusOK, createdReply(int(lines)/2))
	})})
	writer, err := client.NewWriter(b.Context(), sink.WriterConfig{OnResult: func(sink.Result) {}})
	require.NoError(b, err)
	line := `{"sku":"AB-123456","name":"a plain description of goods","quantity":3,"price":19.95}`
	item := sink.Item{Index: "orders", Body: fmt.Appendf(nil, `{"placed":"2026-01-01T00:00:00Z","lines":[%s%s]}`, strings.Repeat(line+",", 8), line)}
	ids := make([]string, 1<<16)
	for i := range ids {
		ids[i] = sink.NewID()
	}
	b.SetBytes(int64(len(item.Body)))
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		item.ID = ids[n%len(ids)]
		if err := writer.Add(b.Context(), item); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, writer.Close(b.Context()))
}
