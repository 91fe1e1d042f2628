//go:build unix && faults

package faulttest

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
)

// A restart is slow, so each one hits many runs. Half of them have the retries to sit it out.
func TestTheServerIsKilledAndRestartedInMidRun(t *testing.T) {
	t.Parallel()
	const restarts = 2
	node := estest.StartCluster(t, 1).Nodes()[0]
	for round := range restarts {
		t.Run(fmt.Sprint("restart ", round+1), func(t *testing.T) {
			type victim struct {
				*world
				op      operation
				patient bool
				report  adapter.Report
				err     error
			}
			var (
				victims    []*victim
				held, runs sync.WaitGroup
				killed     = make(chan struct{})
			)
			for _, op := range writingOperations {
				for _, patient := range []bool{false, true} {
					victims = append(victims, &victim{world: newWorld(t, setting{server: node.Server}), op: op, patient: patient})
				}
			}
			for _, v := range victims {
				config := v.config(v.server)
				if v.patient {
					config.Retries, config.RetryDelay = 12, 100*time.Millisecond
				}
				step := spread(restarts, len(undisturbed(t, setting{}, v.op).steps)*3/4)[round]
				held.Add(1)
				arrived := sync.OnceFunc(held.Done)
				runs.Go(func() {
					defer arrived()
					v.report, v.err = v.runInSteps(t.Context(), v.op, config, at(step, func() {
						arrived()
						<-killed
					}))
				})
			}
			held.Wait()
			node.Stop(t)
			close(killed)
			node.Restart(t)
			node.Do(t, http.MethodGet, "_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=3m", "")
			runs.Wait()

			for _, v := range victims {
				if v.patient {
					require.NoError(t, v.err, v.op)
					v.requireAfter(v.op)
					undisturbed(t, setting{}, v.op).requireSameCounts(t, v.report)
					count("runs that sat out a restart of the server")
				} else {
					require.Error(t, v.err, v.op)
					v.converges(v.op)
					count("runs that a restart of the server stopped")
				}
			}
		})
	}
}
