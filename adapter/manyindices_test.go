package adapter_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestAnIndexCanBeExcludedFromAPattern(t *testing.T) {
	w := newWorld(t)
	for _, index := range []string{"@logs-a", "@logs-b", "@logs-old-1"} {
		w.Fill(index, 1)
	}
	w.Do(http.MethodPost, "/@logs-b/_close", "")
	fleet := w.Channel("fleet", "@logs-*, -@logs-b, -@logs-old-*, -@logs-never")
	fleet.Publish().Is(counts{Created: 1}).Quietly()
	fleet.Verify().Is(counts{InSync: 1}).Quietly()
}

func TestDeletesUnderAnAliasAreNotLookedForInEachOfItsIndices(t *testing.T) {
	w := newWorld(t)
	const indices, size, deletes = 12, 30, 10
	for n := range indices {
		w.Do(http.MethodPut, fmt.Sprint("/@part-", n), `{"aliases":{"@ships":{}},"settings":{"refresh_interval":-1}}`)
	}
	w.Fill("@part-0", size)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: size})
	for n := range deletes + 1 {
		w.Remove(fmt.Sprint("@part-0/", n))
	}
	// One of them turns up in another index once the run has begun.
	moved := false
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_mget") && !moved {
			moved = true
			w.Put("@part-7/0", `{"n":0}`)
		}
	})
	before := len(w.Proxy.Requests())
	fleet.Publish().Is(counts{Deleted: deletes, Unchanged: size - deletes})
	assert.Less(t, fetches(w.Proxy.Requests()[before:]), indices*deletes)
}
