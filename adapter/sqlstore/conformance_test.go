package sqlstore

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

// rotation hands calls to several pools in turn, so that they meet at the database's locks and not
// at this process's.
type rotation[T any] struct {
	members []T
	calls   atomic.Int64
}

func (r *rotation[T]) next() T { return r.members[int(r.calls.Add(1))%len(r.members)] }

type rotatingView struct {
	*View
	stores *rotation[*Store]
}

func (v rotatingView) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	return v.stores.next().Channel("fleet").Apply(ctx, request)
}

type rotatingLedger struct {
	*Ledger
	ledgers *rotation[*Ledger]
}

func (l rotatingLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	return l.ledgers.next().CompareAndSwap(ctx, swaps)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]struct {
		open      func(testing.TB) source
		processes int
	}{
		"SQLite": {sqliteSource, 2},
		"SQLite without settings": {func(t testing.TB) source {
			return source{"sqlite", filepath.Join(t.TempDir(), "thread.db")}
		}, 2},
		"SQLite in memory": {func(testing.TB) source { return source{"sqlite", ":memory:"} }, 1},
		"PostgreSQL":       {postgresSource, 3},
		"PostgreSQL, serializable and without prepared statements": {func(t testing.TB) source {
			return source{"pgx", postgresSource(t).dsn + "&default_transaction_isolation=serializable&default_query_exec_mode=exec"}
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := setUp.open(t)
			stores, ledgers := new(rotation[*Store]), new(rotation[*Ledger])
			for range setUp.processes {
				stores.members = append(stores.members, database.store(t))
				ledgers.members = append(ledgers.members, database.ledger(t))
			}
			require.NoError(t, threadtest.CheckLedger(t.Context(), rotatingLedger{ledgers.next(), ledgers}))
			require.NoError(t, threadtest.CheckThread(t.Context(), threadtest.Host{
				Channel: "fleet",
				Thread:  rotatingView{stores.next().Channel("fleet"), stores},
				Put: func(ctx context.Context, item mapping.Item) error {
					return stores.next().Put(ctx, []mapping.Item{item})
				},
				Delete:      func(ctx context.Context, id string) error { return stores.next().Delete(ctx, id) },
				Subscribe:   func(ctx context.Context, id string) error { return stores.next().Subscribe(ctx, "fleet", id) },
				Unsubscribe: func(ctx context.Context, id string) error { return stores.next().Unsubscribe(ctx, "fleet", id) },
				PutLate: func(ctx context.Context, item mapping.Item, wait func()) error {
					return stores.next().change(ctx, func(c *change) error {
						defer wait()
						return c.putItems([]mapping.Item{item}, nil)
					})
				},
			}))
		})
	}
}
