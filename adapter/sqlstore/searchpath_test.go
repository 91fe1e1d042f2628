package sqlstore

import (
	"context"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
)

func (s source) withPath(path string) source {
	return source{s.driver, s.dsn + "&search_path=" + url.QueryEscape(path)}
}

func TestOneThreadHasOneLockWhateverTheSearchPath(t *testing.T) {
	t.Parallel()
	database := postgresSource(t)
	holder := database.store(t)
	execute(t, database.pool(t), "CREATE SCHEMA b", "CREATE SCHEMA apart")
	waiter, apart := database.withPath("b,public").store(t), database.withPath("apart").store(t)
	require.NoError(t, holder.change(t.Context(), func(c *change) error {
		var asReleased int
		require.NoError(t, c.queryRow(`SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'
			AND classid = hashtext(current_schema())::oid AND objid = hashtext('thread')::oid`, nil, &asReleased))
		assert.Equal(t, 1, asReleased, "earlier releases wait on this key")
		put(t, apart, itemOf("a", "fleet"))
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, waiter.Subscribe(ctx, "fleet", "a"), context.DeadlineExceeded)
		return nil
	}))
}

func TestALedgerJoinsTheThreadThatTheSearchPathFinds(t *testing.T) {
	t.Parallel()
	database := postgresSource(t)
	importText(t, database.store(t), shipLine)
	execute(t, database.pool(t), "CREATE SCHEMA b")
	behind := database.withPath("b,public")
	behind.ledger(t)
	assert.Equal(t, shipLine, export(t, behind.store(t)))
	assert.Equal(t, 2, countRows(t, database.store(t), "esthread_schema"))
}

func TestAnOpenStoreStaysInItsSchema(t *testing.T) {
	t.Parallel()
	const odd = `"It's?$1;""esthread_x"`
	database := postgresSource(t)
	execute(t, database.pool(t), "CREATE SCHEMA b", "CREATE SCHEMA "+odd)
	home := database.withPath(odd).store(t)
	store := database.withPath("b," + odd).store(t)
	newcomer := database.withPath("b").store(t)
	importText(t, store, shipLine)
	assert.Equal(t, shipLine, export(t, home))
	assert.Empty(t, export(t, newcomer))
}

func TestASearchPathWithNoSchemaIsRefused(t *testing.T) {
	t.Parallel()
	_, err := Open(t.Context(), postgresSource(t).withPath("mistyped").pool(t))
	require.ErrorIs(t, err, eserr.ErrInvalid)
	require.ErrorContains(t, err, `search_path "mistyped"`)
}
