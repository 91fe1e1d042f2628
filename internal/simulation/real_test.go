package simulation

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

var realHistories = flag.Uint64("real", 1, "how many seeded histories to repeat on a real server")

// The oracle judges both, and the two must also be equal after every step. The histories have no faults:
// a fault strikes the nth call, and a real server's own refreshes and timing change which call that is.
func TestTheServerInMemoryActsAsARealOne(t *testing.T) {
	server := estest.Start(t)
	for seed := *firstSeed; seed < *firstSeed+*realHistories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed, nil)
			g.portable = true
			h, prefix := g.generate(t).history, server.IndexName(t)+"-"
			inMemory := simulated(t, func() result { return h.play(prefix, nil) })
			onServer := h.play(prefix, server)
			require.Nil(t, inMemory.broken, "%s", h)
			require.Nil(t, onServer.broken, "%s", h)
			for i, state := range inMemory.states {
				require.Empty(t, difference("in memory", state.lines(), "real", onServer.states[i].lines()), "after\n%s", h[:i+2])
			}
		})
	}
}
