package adapter_test

import (
	"sync"
	"testing"
	"time"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestARunOutlastsRepliesThatStopHalfway(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	w.edit(id, `{"n":7}`)
	var stalled sync.Map
	w.proxy.SetHook(func(c *faultproxy.Call) {
		for _, endpoint := range []string{"/_bulk", "/_mget", "/_refresh", "/_stats"} {
			if !c.Is("", endpoint) {
				continue
			}
			if _, before := stalled.LoadOrStore(endpoint, true); !before {
				c.Stall()
			}
		}
	})
	fleet := w.channel("fleet", "@ships:starship", func(config *adapter.Config) { config.SilenceLimit, config.Retries = time.Second, 6 })
	fleet.refresh().is(counts{Updated: 1}).quietly()
}
