package commitlog_test

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/sink/commitlog"
)

func (r *rig) restartSequence(at int) {
	if r.database.Driver == "pgx" {
		r.exec(fmt.Sprint("ALTER TABLE esthread_commit_log ALTER COLUMN seq RESTART WITH ", at))
	} else {
		r.exec(fmt.Sprint("UPDATE sqlite_sequence SET seq = ", at-1))
	}
}

// leaveRows has "parked" parked as row 11, and "updated" and "deleted" waiting as rows 12 and 13.
func (r *rig) leaveRows() {
	for range 10 {
		r.commit(put("deleted", `{"v":0}`))
	}
	r.deliver(put("parked", `{"v":"x"}`))
	r.commit(put("updated", `{"v":1}`), put("deleted", `{"v":1}`))
}

func TestEntriesLandAfterTheSequenceRestarts(t *testing.T) {
	for _, at := range []int{1, 10, 13} {
		t.Run(fmt.Sprint("at ", at), func(t *testing.T) {
			onRigs(t, commitlog.Latest, func(r *rig) {
				r.leaveRows()
				r.restartSequence(at)
				r.deliver(put("updated", `{"v":2}`), del("deleted"), put("parked", `{"v":2}`))
				assert.Equal(r, map[string]string{"updated": `{"v":2}`, "parked": `{"v":2}`}, r.Stored())
				assert.Equal(r, 1, r.rows(), "the delete is watched")
			})
		})
	}
}

func TestHistoryKeepsItsOrderWhenManyAppendAfterARestart(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		appendFrom := func(first int) {
			var group sync.WaitGroup
			for entity := range 4 {
				group.Go(func() {
					for v := first; v < first+5; v++ {
						r.commit(put(fmt.Sprint(entity), fmt.Sprintf(`{"v":%d%d}`, entity+1, v)))
					}
				})
			}
			group.Wait()
		}
		appendFrom(0)
		r.restartSequence(1)
		appendFrom(5)
		r.deliver()
		assert.Len(r, r.history(), 40)
		assert.IsIncreasing(r, r.history())
	})
}

func TestLateEntryWithALowerNumberReplacesAParkedOne(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		r.leaveRows()
		r.commit(put("parked", `{"v":2}`))
		r.exec("UPDATE esthread_commit_log SET seq = 1 WHERE seq = 14") // As an earlier release would number it.
		r.deliver()
		assert.JSONEq(r, `{"v":2}`, r.Stored()["parked"])
	})
}

func TestUserWhoMayNotSetTheSequenceIsToldHowTo(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		if r.database.Driver != "pgx" {
			r.Skip("SQLite has no roles")
		}
		appendAsRole := func(entry commitlog.Entry) error {
			tx, err := r.db.BeginTx(r.Context(), nil)
			require.NoError(r, err)
			defer func() { _ = tx.Rollback() }()
			_, err = tx.ExecContext(r.Context(), "SET LOCAL ROLE pg_monitor")
			require.NoError(r, err)
			return r.log.Commit(r.Context(), tx, entry)
		}
		r.exec(`DO $$ BEGIN EXECUTE format('GRANT USAGE ON SCHEMA %I TO pg_monitor', current_schema()); END $$`)
		r.exec("GRANT SELECT, INSERT ON esthread_commit_log TO pg_monitor")
		r.leaveRows()
		require.NoError(r, appendAsRole(put("updated", `{"v":2}`)))

		r.restartSequence(1)
		err := appendAsRole(put("updated", `{"v":3}`))
		require.ErrorContains(r, err, "sequence is behind its rows")
		assert.Equal(r, 4, r.rows())
		_, remedy, _ := strings.Cut(err.Error(), "its owner can run: ")
		r.exec(remedy)
		require.NoError(r, appendAsRole(put("updated", `{"v":3}`)))
		r.deliver()
		assert.JSONEq(r, `{"v":3}`, r.Stored()["updated"])
	})
}

func TestSerializableAppendsDoNotAbortEachOther(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		if r.database.Driver != "pgx" {
			r.Skip("SQLite has one writer")
		}
		begin := func(entry commitlog.Entry) *sql.Tx {
			tx, err := r.db.BeginTx(r.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
			require.NoError(r, err)
			require.NoError(r, r.log.Append(r.Context(), tx, entry))
			return tx
		}
		r.leaveRows()
		for _, tx := range []*sql.Tx{begin(put("a", `{}`)), begin(put("b", `{}`)), begin(put("c", `{}`))} {
			require.NoError(r, tx.Commit())
		}
		r.restartSequence(1)
		require.NoError(r, begin(put("updated", `{"v":2}`)).Commit())
		r.deliver()
		assert.JSONEq(r, `{"v":2}`, r.Stored()["updated"])
	})
}
