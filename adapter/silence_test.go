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
	w.Edit(id, `{"n":7}`)
	var stalled sync.Map
	w.Proxy.SetHook(func(c *faultproxy.Call) {
		for _, endpoint := range []string{"/_bulk", "/_mget", "/_refresh", "/_stats"} {
			if !c.Is("", endpoint) {
				continue
			}
			if _, before := stalled.LoadOrStore(endpoint, true); !before {
				c.Stall()
			}
		}
	})
	fleet := w.Channel("fleet", "@ships:starship", func(config *adapter.Config) { config.SilenceLimit, config.Retries = time.Second, 6 })
	fleet.Refresh().Is(counts{Updated: 1}).Quietly()
}
