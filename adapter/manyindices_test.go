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
		w.fill(index, 1)
	}
	w.do(http.MethodPost, "/@logs-b/_close", "")
	fleet := w.channel("fleet", "@logs-*, -@logs-b, -@logs-old-*, -@logs-never")
	fleet.publish().is(counts{Created: 1}).quietly()
	fleet.verify().is(counts{InSync: 1}).quietly()
}

func TestDeletesUnderAnAliasAreNotLookedForInEachOfItsIndices(t *testing.T) {
	w := newWorld(t)
	const indices, size, deletes = 12, 30, 10
	for n := range indices {
		w.do(http.MethodPut, fmt.Sprint("/@part-", n), `{"aliases":{"@ships":{}},"settings":{"refresh_interval":-1}}`)
	}
	w.fill("@part-0", size)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: size})
	for n := range deletes + 1 {
		w.remove(fmt.Sprint("@part-0/", n))
	}
	// One of them turns up in another index once the run has begun.
	moved := false
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_mget") && !moved {
			moved = true
			w.put("@part-7/0", `{"n":0}`)
		}
	})
	before := len(w.proxy.Requests())
	fleet.publish().is(counts{Deleted: deletes, Unchanged: size - deletes})
	assert.Less(t, fetches(w.proxy.Requests()[before:]), indices*deletes)
}
