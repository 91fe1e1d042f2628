package commitlog_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/sink/commitlog"
)

// forgetDeletes waits out the server's cached clock, by which a delete is remembered for up to
// 200 ms even with gc_deletes at 0.
func (r *rig) forgetDeletes() {
	r.Do("PUT", "/"+r.Index+"/_doc/probe?version=9&version_type=external", `{}`)
	r.Do("DELETE", "/"+r.Index+"/_doc/probe", "")
	require.Eventually(r, func() bool {
		reply := r.Do("POST", "/"+r.Index+"/_bulk", `{"delete":{"_id":"probe","version":1,"version_type":"external"}}`+"\n")
		return !strings.Contains(string(reply), "version_conflict")
	}, time.Minute, 20*time.Millisecond)
}

func TestLatestKeepsOneDocumentForEachEntity(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		r.Do("DELETE", "/"+r.Index, "")
		r.deliver(del("never"))
		entries := []commitlog.Entry{put("b", `{"v":1}`), put("c", `{"v":1}`)}
		for v := range 1100 {
			entries = append(entries, put("a", fmt.Sprintf(`{"v":%d}`, v)))
		}
		r.deliver(entries...)
		r.Do("PUT", "/"+r.Index+"/_doc/c?version=1000000&version_type=external", `{"v":-1}`)
		r.deliver(del("b"), put("c", `{"v":2}`))
		assert.Equal(r, map[string]string{"a": `{"v":1099}`, "c": `{"v":2}`}, r.Stored())

		r.deliver(put("b", `{"v":2}`))
		assert.JSONEq(r, `{"v":2}`, r.Stored()["b"], "the server still remembers the delete")
		backlog, err := r.log.Backlog(r.Context())
		require.NoError(r, err)
		assert.Zero(r, backlog)

		assert.Equal(r, 1, r.rows(), "a delete is watched")
		r.exec("UPDATE esthread_commit_log SET marked_ms = marked_ms - 15 * 60000")
		r.deliver()
		assert.Zero(r, r.rows())
	})
}

func TestLateWriteAfterADeleteStaysDeleted(t *testing.T) {
	t.Run("of a document that existed", func(t *testing.T) {
		onRigs(t, commitlog.Latest, func(r *rig) {
			r.deliver(put("a", `{"v":1}`))
			r.commit(put("a", `{"v":2}`))
			_, kill := r.pausedSweep("_bulk")
			r.deliver(del("a"))
			r.forgetDeletes()
			kill()
			assert.Empty(r, r.Stored())
		})
	})
	t.Run("of a new document, while the server remembers", func(t *testing.T) {
		onRigs(t, commitlog.Latest, func(r *rig) {
			r.Do("PUT", "/"+r.Index+"/_settings", `{"gc_deletes":"1h"}`)
			r.commit(put("a", `{"v":2}`))
			_, kill := r.pausedSweep("_bulk")
			r.deliver(del("a"))
			kill()
			assert.Empty(r, r.Stored())
		})
	})
	t.Run("of a new document, by a sweeper that wakes after the watch", func(t *testing.T) {
		onRigs(t, commitlog.Latest, func(r *rig) {
			r.commit(put("a", `{"v":2}`))
			resume, _ := r.pausedSweep("_bulk")
			r.deliver(del("a"))
			r.exec("DELETE FROM esthread_commit_log")
			r.forgetDeletes()
			resume()
			assert.Empty(r, r.Stored())
		})
	})
	t.Run("of a new document, by a sweeper that died", func(t *testing.T) {
		onRigs(t, commitlog.Latest, func(r *rig) {
			r.commit(put("a", `{"v":2}`))
			_, kill := r.pausedSweep("_bulk")
			r.deliver(del("a"))
			r.deliver()
			r.forgetDeletes()
			kill()
			require.Len(r, r.Stored(), 1, "nothing can stop this request")
			r.deliver()
			assert.Empty(r, r.Stored())
		})
	})
}

func TestPausedSweeperUndoesNoLaterEntry(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		want := map[string]string{}
		for _, path := range []string{"_mget", "_bulk"} {
			r.deliver(put(path+" replace", `{"v":0}`), put(path+" delete", `{"v":0}`))
			r.commit(put(path+" create", `{"v":1}`), put(path+" replace", `{"v":1}`), del(path+" delete"), del(path+" absent"), put(path+" same", `{"v":2}`))
			resume, _ := r.pausedSweep(path)
			r.deliver()
			want[path+" same"] = `{"v":2}`
			for _, entity := range []string{" create", " replace", " delete", " absent"} {
				r.commit(put(path+entity, `{"v":2}`))
				want[path+entity] = `{"v":2}`
			}
			r.deliver()
			resume()
			assert.Equal(r, want, r.Stored())
		}
	})
}

func TestLatestDrainsThoughEveryRequestIsRepeated(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		r.Proxy.SetHook(func(call *faultproxy.Call) { call.Forward(); call.Forward() })
		r.deliver(put("a", `{"v":1}`), put("b", `{"v":1}`))
		r.deliver(put("a", `{"v":2}`), del("b"))
		assert.Equal(r, map[string]string{"a": `{"v":2}`}, r.Stored())
		assert.Equal(r, 1, r.rows())
	})
}

func TestLaterEntryReplacesAParkedOne(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		r.deliver(put("a", `{"v":"x"}`), put("b", `{"v":1}`))
		parked := r.parked()
		require.Len(r, parked, 1)
		r.deliver(put("a", `{"v":2}`))
		require.NoError(r, r.log.Retry(r.Context(), parked...))
		assert.Zero(r, r.rows())
		assert.Equal(r, map[string]string{"a": `{"v":2}`, "b": `{"v":1}`}, r.Stored())
	})
}

func TestSeveralSweepersUnderFaults(t *testing.T) {
	for name, mode := range map[string]commitlog.Mode{"history": commitlog.History, "latest": commitlog.Latest} {
		t.Run(name, func(t *testing.T) {
			onRigs(t, mode, func(r *rig) {
				ctx, stop := context.WithCancel(r.Context())
				defer stop()
				var group sync.WaitGroup
				var logs []*commitlog.Log
				for seed := range uint64(3) {
					log := newLog(r, r.config)
					job, proxy := r.sweeper(log)
					proxy.SetHook(randomFaults(seed))
					logs = append(logs, log)
					group.Go(func() { job.Run(ctx) })
				}
				random, latest := rand.New(rand.NewPCG(1, 2)), map[string]string{}
				var history []string
				for v := range 150 {
					entry := put(strconv.Itoa(random.IntN(3)+v/6), fmt.Sprintf(`{"v":%d}`, v))
					latest[entry.Entity], history = string(entry.Body), append(history, string(entry.Body))
					if mode == commitlog.Latest && random.IntN(3) == 0 {
						entry = del(entry.Entity)
						delete(latest, entry.Entity)
					}
					r.commit(entry)
					for _, log := range logs {
						log.Notify(entry.Entity)
					}
					time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
				}
				stop()
				group.Wait()
				// A request of a stopped sweeper may still be on its way.
				require.EventuallyWithT(r, func(c *assert.CollectT) {
					require.NoError(c, r.job.Sweep(r.Context()))
					if mode == commitlog.Latest {
						assert.Equal(c, latest, r.Stored())
					} else {
						assert.ElementsMatch(c, history, r.history())
					}
				}, 30*time.Second, 50*time.Millisecond)
			})
		})
	}
}

func randomFaults(seed uint64) faultproxy.Hook {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 3))
	return func(call *faultproxy.Call) {
		mu.Lock()
		kind := random.IntN(10)
		mu.Unlock()
		switch kind {
		case 0:
			call.Swallow()
		case 1:
			call.Answer(503, "")
		case 2:
			call.Forward()
			call.Forward()
		case 3:
			call.Delay(30 * time.Millisecond)
		case 4:
			call.Forward()
			call.Delay(30 * time.Millisecond)
		}
	}
}
