package sink_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/sink"
)

// gateway refuses what is over its limit, and counts.
type gateway struct {
	limit              int64
	requests, refusals int
}

func (g *gateway) Perform(request *http.Request) (*http.Response, error) {
	if g.requests++; request.ContentLength > g.limit {
		g.refusals++
		return respond(http.StatusRequestEntityTooLarge, "")
	}
	return acceptAll(request)
}

// pass writes that many items under a new limit, with the counts at zero.
func (g *gateway) pass(t *testing.T, client *sink.Client, limit int64, count int) {
	*g = gateway{limit: limit}
	items := make([]sink.Item, count)
	for i := range items {
		items[i] = anyDoc("")
	}
	require.NotContains(t, outcomes(client.Write(t.Context(), items...)), "failed")
}

func TestBatchSizeRecoversFromStrayRefusals(t *testing.T) {
	g := new(gateway)
	client := newClient(t, sink.Config{Transport: g})
	for range 3 {
		g.pass(t, client, 100, 2)
		require.Equal(t, 1, g.refusals)
		g.pass(t, client, 1<<30, 500)
		assert.LessOrEqual(t, g.requests, 10)
		g.pass(t, client, 1<<30, 500)
		assert.LessOrEqual(t, g.requests, 2)
	}
}

func TestRealSizeLimitIsSeldomTriedAndItsEndIsNoticed(t *testing.T) {
	g := new(gateway)
	client := newClient(t, sink.Config{Transport: g, Workers: 1})
	g.pass(t, client, 1000, 20_000)
	assert.Less(t, g.refusals, g.requests/50)
	g.pass(t, client, 1<<30, 20_000)
	g.pass(t, client, 1<<30, 1000)
	assert.Equal(t, 1, g.requests)
}

func TestConflictsWithLargeDocumentsAreReadBackAFewAtATime(t *testing.T) {
	r := newRig(t, sink.Config{BatchBytes: 100_000})
	var large, small []sink.Item
	for n := range 100 {
		large = append(large, r.doc(strconv.Itoa(n), `{"n":1`+strings.Repeat(" ", 20_000)+`}`))
		small = append(small, r.act(sink.Create, strconv.Itoa(n), `{"n":`+strconv.Itoa(n%2)+`}`))
	}
	r.write(large...)
	r.Proxy.SetHook(func(call *faultproxy.Call) { assert.Less(t, len(call.Forward().Body), 200_000) })
	assert.Equal(t, strings.Repeat("failed already_applied ", 50), outcomes(r.write(small...))+" ")
}
