package sqlstore

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
)

func TestManyProcessesStartAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		var group errgroup.Group
		for range 4 {
			threadPool, ledgerPool := database.pool(t), database.pool(t)
			group.Go(func() error { _, err := Open(t.Context(), threadPool); return err })
			group.Go(func() error { _, err := OpenLedger(t.Context(), ledgerPool); return err })
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, 2, countRows(t, database.store(t), "esthread_schema"))
	})
}

func TestMigrations(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		running, pool := database.ledger(t), database.pool(t)
		later := func(migration string) part {
			return part{name: ledgerPart.name, migrations: append(slices.Clone(ledgerPart.migrations), migration)}
		}
		_, err := openDatabase(t.Context(), pool, later("CREATE TABLE later (n BIGINT); not SQL"))
		require.Error(t, err)
		_, err = openDatabase(t.Context(), pool, later("CREATE TABLE later (n BIGINT)"))
		require.NoError(t, err, "the failed migration must have left nothing")

		_, err = OpenLedger(t.Context(), pool)
		require.ErrorIs(t, err, eserr.ErrNewerFormat)
		require.ErrorContains(t, err, "the ledger's SQL schema has version 2")
		_, err = running.CompareAndSwap(t.Context(), []thread.Swap{{Key: "key", New: []byte("value")}})
		require.ErrorIs(t, err, eserr.ErrNewerFormat)
		_, err = Open(t.Context(), pool)
		require.NoError(t, err, "the thread has a version of its own")
	})
}

// layout describes a database's columns and indices.
func layout(t *testing.T, database source) (description string) {
	t.Helper()
	query := map[string]string{
		"sqlite": `SELECT group_concat(line, char(10) ORDER BY line) FROM (
			SELECT concat_ws(' ', m.name, c.name, c.type, c."notnull", c.pk) AS line FROM sqlite_master m, pragma_table_info(m.name) c
			UNION SELECT concat_ws(' ', m.name, c.seqno, c.name) FROM sqlite_master m, pragma_index_info(m.name) c)`,
		"pgx": `SELECT string_agg(line, chr(10) ORDER BY line) FROM (
			SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable) AS line FROM information_schema.columns WHERE table_schema = current_schema()
			UNION SELECT replace(indexdef, schemaname || '.', '') FROM pg_indexes WHERE schemaname = current_schema()) AS lines`,
	}[database.driver]
	require.NoError(t, database.pool(t).QueryRowContext(t.Context(), query).Scan(&description))
	return description
}

// The files are version 1 as released, and must never be edited.
func TestADatabaseOfVersion1IsRead(t *testing.T) {
	t.Parallel()
	for name, open := range sources {
		t.Run(name, func(t *testing.T) {
			database, fresh := open(t), open(t)
			dump, err := os.ReadFile("testdata/version1." + database.driver + ".sql")
			require.NoError(t, err)
			execute(t, database.pool(t), string(dump))
			store := database.store(t)
			assert.Equal(t, pilotLine+shipLine, export(t, store))
			seen, err := store.Channel("crew").List(t.Context(), thread.PageRequest{Limit: 10})
			require.NoError(t, err)
			assert.Len(t, seen.Items, 2)
			values, err := database.ledger(t).Load(t.Context(), []string{"key"})
			require.NoError(t, err)
			assert.Equal(t, [][]byte{{0, 255}}, values)

			fresh.store(t)
			fresh.ledger(t)
			assert.Equal(t, layout(t, fresh), layout(t, database), "a change to the schema needs a migration of its own")
		})
	}
}

func TestAFileThatIsNoDatabaseStaysUntouched(t *testing.T) {
	for _, content := range []string{"\n", "{}\n", strings.Repeat(shipLine, 100)} {
		path := filepath.Join(t.TempDir(), "items.json")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		dsn, err := SQLiteDSN(path)
		if err == nil {
			_, err = Open(t.Context(), source{"sqlite", dsn}.pool(t))
		}
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, "not a SQLite database")
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(after))
		files, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		assert.Len(t, files, 1)
	}
	_, err := SQLiteDSN(filepath.Join(t.TempDir(), "missing", "thread.db"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestWaitingForAWriterEndsWithTheContext(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		holder, waiter := database.store(t), database.store(t)
		waiter.db.pool.SetMaxOpenConns(1)
		require.NoError(t, holder.change(t.Context(), func(*change) error {
			assert.Empty(t, export(t, database.store(t)), "opening and reading must not wait")
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			assert.ErrorIs(t, waiter.Subscribe(ctx, "fleet", "a"), context.DeadlineExceeded)
			return nil
		}))
		put(t, waiter, itemOf("a", "fleet"))
	})
}

func TestOpenRefusesNil(t *testing.T) {
	_, err := Open(t.Context(), (*sql.DB)(nil))
	require.ErrorIs(t, err, eserr.ErrInvalid)
}
