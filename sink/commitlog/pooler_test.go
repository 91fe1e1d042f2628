package commitlog_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/sink/commitlog"
	"github.com/esthread/esthread/sink/commitlog/storetest"
)

func TestAPoolersErrorNamesARemedyThatWorks(t *testing.T) {
	t.Parallel()
	const remedy = "default_query_exec_mode=exec"
	pooled := database{"pgx", pgtest.PooledURL(t, 1)}
	backlog := func(d database) (*commitlog.SQLStore, *sql.DB, error) {
		store, db := d.open(t)
		_, err := newLog(t, commitlog.LogConfig{Name: "devices", Store: store, Index: "devices"}).Backlog(t.Context())
		return store, db, err
	}
	_, _, err := backlog(pooled)
	require.NoError(t, err)
	_, _, err = backlog(pooled)
	require.ErrorContains(t, err, remedy)

	store, db, err := backlog(database{"pgx", pooled.Source + "&" + remedy})
	require.NoError(t, err)
	require.NoError(t, storetest.CheckStore(t.Context(), storetest.Host{Store: store, DB: db}))
}
