//go:build unix

package faulttest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/sqlstore"
)

var onPostgres = setting{postgres: true}

// line is a connection to PostgreSQL whose every send goes through a hook.
type line struct {
	net.Conn
	send func(net.Conn, []byte) (int, error)
}

func (l line) Write(message []byte) (int, error) { return l.send(l.Conn, message) }

// overLines moves the world's store and ledger to a pool of such connections.
func (w *world) overLines(send func(net.Conn, []byte) (int, error)) {
	config, err := pgx.ParseConfig(w.DSN)
	require.NoError(w.t, err)
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return line{connection, send}, nil
	}
	db := stdlib.OpenDB(*config)
	w.t.Cleanup(func() { require.NoError(w.t, db.Close()) })
	w.store, err = sqlstore.Open(w.t.Context(), db)
	require.NoError(w.t, err)
	w.ledger, err = sqlstore.OpenLedger(w.t.Context(), db)
	require.NoError(w.t, err)
}

func TestPostgreSQLEndsEveryConnection(t *testing.T) {
	t.Parallel()
	atSteps(t, onPostgres, scaled([]operation{reset}, writingOperations), scaled(1, 2), func(w *world, op operation, step int) {
		var (
			other   = openHost(w.t, w.site)
			ended   int
			failure error
		)
		other.db.SetMaxIdleConns(1)
		_, _ = w.attempt(w.t.Context(), op, w.config(w.server), at(step, func() {
			failure = other.db.QueryRowContext(w.t.Context(), `SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity
				WHERE datname = current_database() AND pid <> pg_backend_pid()`).Scan(&ended)
		}))
		require.NoError(w.t, failure)
		require.Positive(w.t, ended)
		// The pool can hold a connection that it does not yet know to be dead.
		w.db.SetMaxIdleConns(0)
		w.db.SetMaxIdleConns(2)
		w.converges(op)
		count("PostgreSQL connections ended by the server")
	})
}

func TestAPostgreSQLConnectionDropsAtACommit(t *testing.T) {
	t.Parallel()
	for _, arrives := range scaled([]bool{true}, []bool{true, false}) {
		t.Run(fmt.Sprint("arrives=", arrives), func(t *testing.T) {
			t.Parallel()
			atSteps(t, onPostgres, scaled([]operation{publish}, writingOperations), scaled(1, 3), func(w *world, op operation, step int) {
				var armed, dropped atomic.Bool
				w.overLines(func(connection net.Conn, message []byte) (int, error) {
					if !bytes.Contains(message, []byte("COMMIT\x00")) || !armed.CompareAndSwap(true, false) {
						return connection.Write(message)
					}
					if dropped.Store(true); arrives {
						_, _ = connection.Write(message)
						_, _ = connection.Read(make([]byte, 1))
					}
					return len(message), connection.Close()
				})
				// Under a short lease, the commit would often be a renewal's.
				config := w.config(w.server)
				config.Lease = 3 * time.Second
				_, _ = w.attempt(w.t.Context(), op, config, at(step, func() { armed.Store(true) }))
				require.True(w.t, dropped.Load())
				w.converges(op)
				count("PostgreSQL connections dropped at a commit")
			})
		})
	}
}
