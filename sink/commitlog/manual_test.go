package commitlog_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/releasetest"
	"github.com/esthread/esthread/sink/commitlog"
)

func TestTheManualsTableServes(t *testing.T) {
	t.Parallel()
	layout := func(db *sql.DB) (description string) {
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT string_agg(line, chr(10) ORDER BY line) FROM (
			SELECT concat_ws(' ', table_name, column_name, data_type, collation_name, is_nullable, identity_generation) AS line
			FROM information_schema.columns WHERE table_schema = current_schema()
			UNION SELECT replace(indexdef, schemaname || '.', '') FROM pg_indexes WHERE schemaname = current_schema()) AS lines`).Scan(&description))
		return description
	}
	byManual, byLibrary := pgtest.Open(t), pgtest.Open(t)
	for _, snippet := range releasetest.Snippets(t, "sql", "docs/commit-log.md") {
		_, err := byManual.ExecContext(t.Context(), snippet.Text)
		require.NoError(t, err)
	}
	_, err := commitlog.OpenPostgreSQL(t.Context(), byLibrary, commitlog.SQLConfig{})
	require.NoError(t, err)
	require.Equal(t, layout(byLibrary), layout(byManual))
}
