package commitlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/sink/commitlog"
)

func TestHistoryIndexesEveryEntryInOrder(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		var entries []commitlog.Entry
		var want []string
		for v := range 1200 {
			want = append(want, fmt.Sprintf(`{"v":%d}`, v))
			entries = append(entries, put("a", want[v]))
		}
		tx, err := r.db.BeginTx(r.Context(), nil)
		require.NoError(r, err)
		require.NoError(r, r.log.Append(r.Context(), tx, put("a", `{"v":-1}`)))
		require.NoError(r, tx.Rollback())

		r.deliver(entries...)
		assert.Equal(r, want, r.history())
		assert.Zero(r, r.rows())
	})
}

func TestRowsWaitOutAnOutage(t *testing.T) {
	for name, mode := range map[string]commitlog.Mode{"history": commitlog.History, "latest": commitlog.Latest} {
		t.Run(name, func(t *testing.T) {
			onRigs(t, mode, func(r *rig) {
				r.commit(put("a", `{"v":1}`), put("b", `{"v":2}`))
				for _, fault := range []faultproxy.Hook{
					(*faultproxy.Call).Reset,
					func(call *faultproxy.Call) { call.Answer(401, "") },
					func(call *faultproxy.Call) { call.Forward(); call.Answer(504, "") },
				} {
					r.Proxy.SetHook(fault)
					require.ErrorContains(r, r.job.Sweep(r.Context()), `commit log "devices"`)
				}
				r.Proxy.SetHook(nil)
				r.Do("PUT", "/"+r.Index+"/_settings", `{"blocks.write":true}`)
				require.ErrorIs(r, r.job.Sweep(r.Context()), eserr.ErrForbidden)
				backlog, err := r.log.Backlog(r.Context())
				require.NoError(r, err)
				assert.Equal(r, []int64{2, 0}, []int64{backlog.Waiting, backlog.Parked})

				r.Do("PUT", "/"+r.Index+"/_settings", `{"blocks.write":false}`)
				r.deliver()
				assert.Equal(r, []string{`{"v":1}`, `{"v":2}`}, r.history())
				assert.Zero(r, r.rows())
			})
		})
	}
}

func TestKilledBeforeTheReply(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		r.commit(put("a", `{"v":1}`))
		_, kill := r.pausedSweep("_bulk")
		kill()
		require.Equal(r, 1, r.rows())
		r.deliver()
		assert.Equal(r, []string{`{"v":1}`}, r.history())
		assert.Zero(r, r.rows())
	})
}

func TestLowerRowCommitsAfterASweep(t *testing.T) {
	for name, mode := range map[string]commitlog.Mode{"history": commitlog.History, "latest": commitlog.Latest} {
		t.Run(name, func(t *testing.T) {
			onRigs(t, mode, func(r *rig) {
				tx, err := r.db.BeginTx(r.Context(), nil)
				require.NoError(r, err)
				require.NoError(r, r.log.Append(r.Context(), tx, put("a", `{"v":1}`), put("b", `{"v":2}`)))
				commitLate := func() { require.NoError(r, tx.Commit()) }
				if r.database.Driver == "sqlite" {
					// With one writer at a time, the rows can only be hidden by hand.
					commitLate()
					r.exec("UPDATE esthread_commit_log SET log = 'hidden'")
					commitLate = func() { r.exec("UPDATE esthread_commit_log SET log = 'devices'") }
				}
				r.deliver(put("c", `{"v":3}`))
				if mode == commitlog.Latest {
					r.deliver(del("b"))
				}
				require.Len(r, r.history(), 1)
				commitLate()
				r.deliver()
				assert.Equal(r, []string{`{"v":3}`, `{"v":1}`, `{"v":2}`}, r.history())
				assert.Zero(r, r.rows())
			})
		})
	}
}

func TestRecreatedTable(t *testing.T) {
	for mode, want := range map[commitlog.Mode][]string{
		commitlog.History: {`{"v":1}`, `{"v":2}`, `{"v":3}`, `{"v":4}`},
		commitlog.Latest:  {`{"v":4}`},
	} {
		t.Run(fmt.Sprint("mode ", mode), func(t *testing.T) {
			onRigs(t, mode, func(r *rig) {
				recreate := func() {
					r.exec("DROP TABLE esthread_commit_log")
					require.ErrorContains(r, r.job.Sweep(r.Context()), "esthread_commit_log")
					r.database.open(r)
				}
				r.deliver(put("a", `{"v":1}`), put("a", `{"v":2}`))
				recreate()
				r.commit(put("a", `{"v":3}`))
				// This sweeper will want to remove row 1, which by then is another entry.
				resume, _ := r.pausedSweep("_bulk")
				recreate()
				r.commit(put("a", `{"v":4}`))
				resume()
				r.deliver()
				assert.Equal(r, want, r.history())
			})
		})
	}
}

func TestParkedEntries(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		r.Do("PUT", "/"+r.Index+"/_mapping", `{"dynamic":"strict"}`)
		r.deliver(put("a", `{"new":1}`), put("a", `{"v":2}`), put("b", `{"v":"x\u0000"}`), put("c", `{"v":3}`))
		assert.Equal(r, []string{`{"v":2}`, `{"v":3}`}, r.history())
		parked := r.parked()
		require.Len(r, parked, 2)
		assert.Contains(r, parked[0].Reason, "strict_dynamic_mapping_exception")
		assert.JSONEq(r, `{"new":1}`, string(parked[0].Body))

		sent := len(r.Proxy.Requests())
		r.deliver()
		assert.Len(r, r.Proxy.Requests(), sent, "parked entries are not sent again")

		r.Do("PUT", "/"+r.Index+"/_mapping", `{"dynamic":true}`)
		require.NoError(r, r.log.Retry(r.Context(), parked...))
		r.deliver()
		assert.Equal(r, []string{`{"v":2}`, `{"v":3}`, `{"new":1}`}, r.history())
		require.Len(r, r.parked(), 1)

		require.ErrorIs(r, r.log.Drop(r.Context(), commitlog.Record{Log: "devices", State: commitlog.Waiting}), eserr.ErrInvalid)
		require.NoError(r, r.log.Drop(r.Context(), r.parked()...))
		assert.Zero(r, r.rows())
	})
}

func TestInvalidEntriesLeaveTheTransactionUsable(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		tx, err := r.db.BeginTx(r.Context(), nil)
		require.NoError(r, err)
		for reason, entry := range map[string]commitlog.Entry{
			"0 bytes":           put("", `{}`),
			"513 bytes":         put(strings.Repeat("€", 171), `{}`),
			"NUL":               put("a\x00", `{}`),
			"not JSON":          put("a", ``),
			"not a JSON object": put("a", ` [1]`),
			"no deletes":        del("a"),
		} {
			err := r.log.Append(r.Context(), tx, put("good", `{"v":0}`), entry)
			require.ErrorIs(r, err, eserr.ErrInvalid)
			require.ErrorContains(r, err, reason)
		}
		require.NoError(r, r.log.Commit(r.Context(), tx, put("a", `{"v":1}`)))
		assert.Equal(r, 1, r.rows())
	})
}
