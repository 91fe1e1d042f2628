package commitlog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink/commitlog"
)

func TestHistoryFeedsATimeSeriesIndex(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		r.Do("DELETE", "/"+r.Index, "")
		servertest.MakeTimeSeries(r, r.Server, r.Index)
		const first, clash = `{"@timestamp":"2026-01-01T00:00:00.000Z","host":"a","v":1}`, `{"@timestamp":"2026-01-01T00:00:00.000Z","host":"a","v":2}`
		r.deliver(put("a", first), put("a", clash))
		assert.Equal(r, []string{first}, r.history())
		parked := r.parked()
		require.Len(r, parked, 1)
		assert.JSONEq(r, clash, string(parked[0].Body))
	})
}
