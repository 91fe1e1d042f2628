package sqlstore

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/mapping"
)

const poolerRemedy = "default_query_exec_mode=exec"

func TestAPoolersErrorNamesTheRemedy(t *testing.T) {
	t.Parallel()
	database := source{"pgx", pgtest.PooledURL(t, 1)}
	store := database.store(t)
	_, err := Open(t.Context(), database.pool(t))
	require.ErrorContains(t, err, "already exists")
	require.ErrorContains(t, err, poolerRemedy)

	_, err = store.Get(t.Context(), "a")
	require.NotContains(t, err.Error(), poolerRemedy)
	execute(t, source{"pgx", database.dsn + "&" + poolerRemedy}.pool(t), "DEALLOCATE ALL") // As on another of the pooler's connections.
	_, err = store.Get(t.Context(), "a")
	require.ErrorContains(t, err, poolerRemedy)
	require.ErrorContains(t, store.Put(t.Context(), []mapping.Item{itemOf("a", "fleet")}), poolerRemedy)
}

func TestTheRemedyWorksBehindAPooler(t *testing.T) {
	t.Parallel()
	database := source{"pgx", pgtest.PooledURL(t, 3) + "&" + poolerRemedy}
	store := database.store(t)
	require.NoError(t, threadtest.CheckLedger(t.Context(), database.ledger(t)))
	importText(t, store, pilotLine+shipLine)
	assert.Equal(t, pilotLine+shipLine, export(t, database.store(t)))
	require.NoError(t, store.Delete(t.Context(), "pilot", "ship"))
	require.NoError(t, threadtest.CheckThread(t.Context(), threadtest.Host{
		Channel: "fleet",
		Thread:  database.store(t).Channel("fleet"),
		Put:     func(ctx context.Context, item mapping.Item) error { return store.Put(ctx, []mapping.Item{item}) },
		Delete:  func(ctx context.Context, id string) error { return store.Delete(ctx, id) },
	}))
}
