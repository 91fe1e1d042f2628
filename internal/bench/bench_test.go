package main

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/bench/task"
)

func TestRatiosAreOfOneRunAndAgainstTheBestPeer(t *testing.T) {
	var r results
	for contender, runs := range map[string][]int64{ours: {1, 2, 4}, olivere: {9, 9, 9}, esapi: {3, 5, 4}, ourCommand: {2, 2, 2}, elasticdump: {8, 8, 8}} {
		for _, seconds := range runs {
			r.add(label{reading, contender}, task.Usage{Wall: time.Duration(seconds) * time.Second, PeakBytes: 30e6 * seconds})
		}
	}
	report := r.markdown("", nil)
	assert.Contains(t, report, "| Read: speed over the best Go peer's | 2.50 (1.00–3.00) | ≥ 2 | yes |")
	assert.Contains(t, report, "| The read command: speed over elasticdump's | 4.00 (4.00–4.00) | ≥ 7 | no |")
	assert.Contains(t, report, "| Peak MB: read | 60 (30–120) | ≤ 64 | yes |")
	assert.NotContains(t, report, "Write", "a target that was not measured has no row")

	var chart struct {
		Bars []struct{} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(r.chart()), &chart))
	assert.Len(t, chart.Bars, 1+5, "the background and each contender")
}

func TestOrdersAreDistinctAndOfAbout800Bytes(t *testing.T) {
	c := corpus{size: 2000}
	ids := map[string]bool{}
	for d := range c.all() {
		require.True(t, json.Valid(d.source), "%s", d.source)
		c.tally.Add(d.id, d.source)
		ids[d.id] = true
	}
	assert.Len(t, ids, c.size)
	assert.InDelta(t, 800, c.tally.SourceBytes/c.tally.Documents, 25)
	for d := range c.percent(50) {
		assert.True(t, ids[d.id])
		delete(ids, d.id)
	}
	assert.Len(t, ids, 1980)
}

func TestALaneIsSharedAndSavesNothingUp(t *testing.T) {
	l, now := lane{link: link{roundTrip: 20 * time.Millisecond, megabits: 8}}, time.Now()
	assert.Equal(t, 110*time.Millisecond, l.arrival(now, 100_000).Sub(now))
	assert.Equal(t, 210*time.Millisecond, l.arrival(now, 100_000).Sub(now))
	now = now.Add(time.Hour)
	assert.Equal(t, 11*time.Millisecond, l.arrival(now, 1000).Sub(now))
}

func TestALinkCarriesEveryByte(t *testing.T) {
	echo := stub(func(_ *http.Request, body []byte) (reply, error) { return reply{http.StatusOK, body}, nil })
	defer echo.Close()
	proxy, stop, err := link{roundTrip: time.Millisecond, megabits: 1000}.open(t.Context(), echo.URL)
	require.NoError(t, err)
	defer func() { require.NoError(t, stop()) }()
	sent := strings.Repeat("0123456", 100_000)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy, strings.NewReader(sent))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, sent, string(received))
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for reason, flag := range map[string]string{
		`no suite "red"`: "-suites=red", `no contender "us"`: "-only=us", "-documents": "-documents=5", "-runs": "-runs=0", "not a flag": "read",
		`no part "lag"`: "-parts=lag", "-products": "-products=5", "-load-time": "-load-time=0",
	} {
		_, err := parseFlags([]string{flag})
		require.ErrorContains(t, err, reason)
	}
}
