//go:build unix

package faulttest

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// killSeries is a number of kills, spread over the steps of one operation.
type killSeries struct {
	op operation
	setting
	kills int
}

func TestAKilledRunConvergesOnARerun(t *testing.T) {
	t.Parallel()
	plan := scaled([]killSeries{
		{publish, setting{}, 1}, {hardRefresh, setting{}, 2},
	}, []killSeries{
		{publish, setting{}, 32}, {publish, setting{postgres: true}, 12}, {publish, setting{first: true}, 10},
		{softRefresh, setting{}, 32}, {softRefresh, setting{postgres: true}, 12}, {softRefresh, setting{first: true}, 6},
		{hardRefresh, setting{}, 32}, {hardRefresh, setting{postgres: true}, 12}, {hardRefresh, setting{first: true}, 16},
		{reset, setting{}, 16}, {resetAll, setting{}, 24}, {resetAll, setting{postgres: true}, 12},
	})
	for _, each := range plan {
		t.Run(fmt.Sprint(each.op, " on ", each.setting), func(t *testing.T) {
			t.Parallel()
			steps := len(undisturbed(t, each.setting, each.op).steps)
			s := each.inSeries(t)
			for i, step := range spread(each.kills, steps-1) {
				t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
					w := newWorld(t, s)
					c := w.start(job{Operation: each.op, Lease: shortLease, HoldAt: step, HoldAgainAt: min(step+4, steps)})
					// Every other kill hits a moving process, and so can land inside a request or a transaction.
					if i%2 == 1 {
						c.proceed()
						time.Sleep(time.Duration(rand.New(rand.NewPCG(uint64(step), 0)).Int64N(int64(3 * time.Millisecond))))
					}
					c.kill()
					// Looking refreshes the indices, which would spare the rerun from finding unrefreshed writes.
					if i%4 < 2 {
						require.Empty(t, w.vanished())
					}
					w.converges(each.op)
					count("kills")
					count("kills of " + string(each.op))
				})
			}
		})
	}
}

func TestARunThatIsKilledAgainAndAgainConverges(t *testing.T) {
	t.Parallel()
	for _, op := range scaled([]operation{reset}, writingOperations) {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setting{})
			for step := 5; ; step += 3 {
				time.Sleep(shortLease)
				c := w.launch(job{Operation: op, Lease: shortLease, HoldAt: step})
				if ended := c.next(); ended.Step == "" {
					require.Empty(t, ended.Report.Error)
					require.Greater(t, step, 8, "it was killed less than twice")
					break
				}
				c.kill()
				count("kills of a rerun after a kill")
			}
			w.converges(op)
		})
	}
}
