package sink_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
)

func newTimeSeriesRig(t *testing.T) *rig {
	r := newRig(t, sink.Config{})
	servertest.MakeTimeSeries(t, r.Server, r.Index)
	return r
}

func sample(host, n string) string {
	return `{"@timestamp":"2026-01-01T00:00:00.000Z","host":"` + host + `","n":` + n + `}`
}

func TestTimeSeriesIndexChoosesTheIDs(t *testing.T) {
	r := newTimeSeriesRig(t)
	results := r.write(r.doc("", sample("a", "1")), r.act(sink.Create, "", sample("b", "1")), r.doc("own", sample("c", "1")),
		r.act(sink.Create, "", sample("b", "2")), r.doc("", sample("a", "2")))
	assert.Equal(t, "created created failed failed updated", outcomes(results))
	require.ErrorContains(t, results[2].Err, "_id must be unset")
	require.ErrorIs(t, results[3].Err, eserr.ErrConflict)
	assert.Equal(t, map[string]string{results[0].ID: sample("a", "2"), results[1].ID: sample("b", "1")}, r.Stored())
}

func TestResendToATimeSeriesIndexIsStoredOnce(t *testing.T) {
	for name, fault := range map[string]func(*faultproxy.Call){
		"reply lost": (*faultproxy.Call).Swallow,
		"put off":    func(call *faultproxy.Call) { putOff(call, func(position int) bool { return position == 0 }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newTimeSeriesRig(t)
			r.OnBulk(func(nth int, call *faultproxy.Call) {
				if nth == 2 {
					fault(call)
				}
			})
			results := r.write(r.act(sink.Create, "", sample("a", "1")), r.act(sink.Create, "", sample("b", "1")))
			assert.Equal(t, "created created", outcomes(results))
			assert.Equal(t, map[string]string{results[0].ID: sample("a", "1"), results[1].ID: sample("b", "1")}, r.Stored())
		})
	}
}

func TestProvisionalIDIsStoredOnceAcrossCalls(t *testing.T) {
	r := newRig(t, sink.Config{})
	item := r.doc(sink.NewID(), `{}`)
	item.ProvisionalID = true
	removal := r.act(sink.Delete, item.ID, "")
	removal.ProvisionalID = true
	assert.Equal(t, "created created failed", outcomes(r.write(item))+" "+outcomes(r.write(item, removal)))
	assert.Equal(t, map[string]string{item.ID: `{}`}, r.Stored())
	assert.Len(t, r.Proxy.Requests(), 2, "it needs no right to read")
}
