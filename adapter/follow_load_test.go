package adapter_test

import (
	"bytes"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestATakeoverCatchesUpWhileChangesKeepComing(t *testing.T) {
	s := newSite(t, 60)
	live := s.replica(func(config *adapter.Config) { config.BatchSize = 10 })
	stop := live.Follow()
	live.Settles()
	stop()
	// The backlog is left to a run, and more than a page of changes comes in during each round of fresh ones.
	s.exec("UPDATE t SET n = '0'")
	var begun atomic.Bool
	s.Proxy.SetHook(func(call *faultproxy.Call) {
		if begun.Swap(true) && (!call.Is(http.MethodPost, "_bulk") || !bytes.Contains(call.Body, []byte(`"_id":"1"`))) {
			return
		}
		_, err := s.db.ExecContext(s.Context(), strings.Repeat("UPDATE t SET n = n::int + 1 WHERE id = 1;", 12))
		assert.True(t, err == nil || s.Context().Err() != nil, err)
	})
	live.Follow()
	live.Settles()
}
