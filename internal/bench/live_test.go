package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/bench/task"
)

// probeFor10s probes a follower that shows each change when shows says, both by the time since the start.
func probeFor10s(t *testing.T, shows func(committed time.Duration) time.Duration) (seen lags, looks int, err error) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		p := prober{
			patience: 5 * time.Second,
			commit:   func(context.Context) (int, error) { return 0, nil },
			shown: func(_ context.Context, probes []probe) (shown []bool, _ error) {
				looks++
				for _, one := range probes {
					shown = append(shown, time.Since(began) >= shows(one.committed.Sub(began)))
				}
				return shown, nil
			},
		}
		seen, err = p.during(t.Context(), often, func(ctx context.Context) error { return pause(ctx, 10*time.Second) })
	})
	return seen, looks, err
}

func TestAStallShowsInEveryProbeThatItHolds(t *testing.T) {
	seen, looks, err := probeFor10s(t, func(committed time.Duration) time.Duration {
		if committed > 8*time.Second {
			return 12 * time.Second
		}
		return committed + 20*time.Millisecond
	})
	require.NoError(t, err)
	assert.InDelta(t, 22, seen.percentile(50), 2)
	assert.Greater(t, seen.percentile(90), 2000.0)
	assert.InDelta(t, 4150, seen.percentile(100), 250)
	assert.Less(t, looks, 20*len(seen))
}

func TestALagThatGrowsIsSeenAndThenGivenUpOn(t *testing.T) {
	seen, _, err := probeFor10s(t, func(committed time.Duration) time.Duration { return committed * 11 / 10 })
	require.NoError(t, err)
	assert.InDelta(t, 700, seen.growth(), 200)

	_, _, err = probeFor10s(t, func(committed time.Duration) time.Duration { return committed * 3 })
	require.ErrorIs(t, err, errFellBehind)
}

func TestFallingBehindMissesTheTarget(t *testing.T) {
	report := results{}.markdown("", readings{
		{label{steadyLoad, ours}, medianLag, 12},
		{label{steadyLoad, pgsync}, medianLag, fellBehind},
		{label{heavyLoad, ours}, p99Lag, fellBehind},
	})
	assert.Contains(t, report, "| Lag at 200 commits a second: median ms | 12 | ≤ 50 | yes |")
	assert.Contains(t, report, "| Lag at 1000 commits a second: p99 ms | fell behind | ≤ 500 | no |")
	assert.Contains(t, report, "| 200 commits a second | median lag, ms | 12 | fell behind |")
}

func TestAFingerprintSeesValuesAndNotTheirSpelling(t *testing.T) {
	const source = `{"id":1,"price":1.50,"added":"2024-01-01T00:00:00Z","variants":[{"sku":"a","stock":2}],"tags":["x"]}`
	changed := func(from, to string) fingerprint {
		got, err := fingerprintOf([]byte(strings.Replace(source, from, to, 1)))
		require.NoError(t, err)
		return got
	}
	assert.Equal(t, changed("", ""), changed(`00:00:00Z"`, `01:00:00+01:00" `))
	for from, to := range map[string]string{"1.50": "1.5", ":2}": ":3}", `["x"]`: "null", "2024": "2025"} {
		assert.NotEqual(t, changed("", ""), changed(from, to), from)
	}
}

func TestRequestsAreCountedByWhatTheyDo(t *testing.T) {
	var count task.Requests
	for _, path := range []string{"/_mget", "/i/_bulk", "/_bulk?refresh=false", "/_bulk?refresh=wait_for", "/i/_refresh"} {
		count.Add(httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil))
	}
	count.Add(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/i/_stats/indexing", nil))
	assert.Equal(t, task.Requests{All: 6, Writes: 4, Refreshes: 2, Stats: 1}, count)
}
