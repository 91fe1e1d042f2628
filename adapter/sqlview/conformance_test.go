package sqlview_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/sqlconn"
)

func TestAViewKeepsTheContractOfAReaderAndAFeed(t *testing.T) {
	onBoth(t, func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int)")
		write := func(ctx context.Context, statement string) error {
			return sqlconn.WhileBusy(ctx, func() error {
				_, err := d.db.ExecContext(ctx, statement)
				return err
			})
		}
		rows := threadtest.Rows{
			Reader: d.open(plain()),
			Put: func(ctx context.Context, n, revision int) (string, error) {
				return strconv.Itoa(n), write(ctx, fmt.Sprintf("INSERT INTO t VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET n = excluded.n", n, revision))
			},
			Delete: func(ctx context.Context, id string) error { return write(ctx, "DELETE FROM t WHERE id = "+id) },
			PutLate: func(_ context.Context, n int, wait func()) (string, error) {
				tx := d.begin(fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", n))
				wait()
				return strconv.Itoa(n), tx.Commit()
			},
		}
		require.NoError(d, threadtest.CheckRows(d.Context(), rows))

		unwatched := plain()
		unwatched.Name, unwatched.Watch, unwatched.Ignore = "unwatched", nil, []string{"t"}
		rows.Reader = d.open(unwatched)
		assert.ErrorContains(d, threadtest.CheckRows(d.Context(), rows), "after a new row the feed does not name")
	})
}
