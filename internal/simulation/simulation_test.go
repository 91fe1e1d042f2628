package simulation

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	histories = flag.Uint64("histories", 40, "how many seeded histories to run")
	sweeps    = flag.Uint64("sweeps", 1, "how many seeded histories to crash at every write of their busiest run")
	failures  = flag.Int64("failures", 1, "how many failures to stop after; the first of each kind is shrunk")
)

// everyFault repeats the kinds that have the most to find.
var everyFault = []string{crash, crash, crash, race, race, race, lose, mute, mute, tear, repeat, repeat, pause}

func TestSeededHistories(t *testing.T) {
	var (
		taken  atomic.Uint64
		failed atomic.Int64
		checks sync.Map
		mutex  sync.Mutex
		total  = tally{}
	)
	t.Run("worker", func(t *testing.T) {
		for worker := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for n := taken.Add(1); n <= *histories && failed.Load() < *failures; n = taken.Add(1) {
					seed := *firstSeed + n - 1
					r := generate(t, seed, everyFault)
					mutex.Lock()
					total.add(r.tally)
					total.add(tally{"histories": 1, "steps": len(r.history) - 1})
					mutex.Unlock()
					if r.broken != nil {
						failed.Add(1)
						if _, shown := checks.LoadOrStore(r.broken.form, true); shown {
							t.Logf("seed %d breaks the check %q: %s", seed, r.broken.check, r.broken.detail)
							continue
						}
						r = shrink(t, r)
						// Not Errorf: after it, the next history's clock would stop this worker.
						t.Logf("seed %d breaks the check %q: %s\n%s", seed, r.broken.check, r.broken.detail, r.history)
					}
				}
			})
		}
	})
	for _, name := range keysOf(total) {
		t.Logf("%9d %s", total[name], name)
	}
	require.Zero(t, failed.Load(), "histories that broke a check")
}

// A crash at a read leaves what a crash at the next write does, so this covers every point of a run.
func TestACrashAtEveryWrite(t *testing.T) {
	crashes := 0
	for seed := *firstSeed; seed < *firstSeed+*sweeps; seed++ {
		whole := generate(t, seed, nil)
		busiest, most := 0, 0
		for i, writes := range whole.writes {
			if writes > most && whole.history[i+1] != "settle" {
				busiest, most = i+1, writes
			}
		}
		for n := 1; n <= most; n++ {
			// A few of the later steps come between the crash and the reruns.
			h := append(slices.Clone(whole.history[:min(busiest+4, len(whole.history)-1)]), "settle")
			h[busiest] += fmt.Sprintf(" crash=write:%d", n)
			r := h.replay(t)
			if r.broken != nil {
				r = shrink(t, r)
				t.Fatalf("seed %d breaks the check %q: %s\n%s", seed, r.broken.check, r.broken.detail, r.history)
			}
			crashes += r.tally[crash]
		}
	}
	t.Logf("%d crashes", crashes)
	require.GreaterOrEqual(t, crashes, int(*sweeps))
}

// Each file is the smallest history that showed a fault.
func TestKeptHistories(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.history")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".history"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Nil(t, parseHistory(string(text)).replay(t).broken)
		})
	}
}
