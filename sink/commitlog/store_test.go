package commitlog_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
	"github.com/esthread/esthread/sink/commitlog/storetest"
)

type forgetsMarks struct{ commitlog.Store }

func (forgetsMarks) Mark(context.Context, []commitlog.Record) error { return nil }

func TestStoresConform(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		store, db := d.open(t)
		require.NoError(t, storetest.CheckStore(t.Context(), storetest.Host{Store: store, DB: db}))
		err := storetest.CheckStore(t.Context(), storetest.Host{Store: forgetsMarks{store}, DB: db})
		assert.EqualError(t, err, "states: the entities that are not parked: got a,b,c,d, want b,c,d")
	})
}

// The files are format 1 as released. They must stay readable, and never be edited.
func TestFormat1(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		script, err := os.ReadFile(filepath.Join("testdata", "format1."+d.Driver+".sql"))
		require.NoError(t, err)
		db, err := sql.Open(d.Driver, d.Source)
		require.NoError(t, err)
		defer db.Close()
		_, err = db.ExecContext(t.Context(), string(script))
		require.NoError(t, err)
		store, err := d.openStore(t.Context(), db)
		require.NoError(t, err)

		at := time.UnixMilli
		want := []commitlog.Record{
			{Format: 1, ID: "id-1", Seq: 1, Log: "devices", Entity: "a", Body: json.RawMessage(`{}`), State: commitlog.Waiting, Appended: at(1), Marked: at(2)},
			{Format: 1, ID: "id-2", Seq: 2, Log: "devices", Entity: "b", Body: json.RawMessage(`{}`), State: commitlog.Parked, Reason: "why", Appended: at(3), Marked: at(4)},
			{Format: 1, ID: "id-3", Seq: 3, Log: "devices", Entity: "c", State: commitlog.Watched, Appended: at(5), Marked: at(6)},
			{Format: 1, ID: "id-4", Seq: 4, Log: "devices", Entity: "d", State: commitlog.Waiting, Appended: at(7), Marked: at(7)},
		}
		require.NoError(t, store.Append(t.Context(), db, want[3:]))
		query := commitlog.Query{Log: "devices", Limit: 9}
		got, err := store.Read(t.Context(), query)
		require.NoError(t, err)
		assert.Equal(t, want, got)

		_, err = db.ExecContext(t.Context(), "UPDATE esthread_commit_log SET format = format + 1 WHERE seq = 4")
		require.NoError(t, err)
		log, err := commitlog.NewLog(commitlog.LogConfig{Name: "devices", Store: store, Index: "devices"})
		require.NoError(t, err)
		err = newJob(t, commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: sink.Config{Transport: estest.Start(t)}}).Sweep(t.Context())
		require.ErrorIs(t, err, eserr.ErrNewerFormat)
		require.ErrorContains(t, err, "its format is 2")
	})
}

func TestProcessesCanOpenTogether(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, err := sql.Open(d.Driver, d.Source)
		require.NoError(t, err)
		defer db.Close()
		require.NoError(t, db.PingContext(t.Context()))
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				_, err := d.openStore(t.Context(), db)
				assert.NoError(t, err)
			})
		}
		group.Wait()
	})
}

func TestOpenRefusals(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "host.db"))
	require.NoError(t, err)
	defer db.Close()
	open := func(table string) error {
		_, err := commitlog.OpenSQLite(t.Context(), db, commitlog.SQLConfig{Table: table})
		return err
	}
	require.ErrorContains(t, open(""), "busy timeout")
	db.SetMaxOpenConns(1)
	require.NoError(t, open("order"), "a keyword is a fine name")
	require.ErrorIs(t, open(`x"; DROP TABLE y`), eserr.ErrInvalid)

	_, err = db.ExecContext(t.Context(), "CREATE TABLE devices (id TEXT)")
	require.NoError(t, err)
	require.ErrorContains(t, open("devices"), "not a commit log")
	_, err = commitlog.OpenPostgreSQL(t.Context(), db, commitlog.SQLConfig{Table: "other"})
	require.Error(t, err)
}
