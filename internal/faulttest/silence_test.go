//go:build unix && faults

package faulttest

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASilentPostgreSQLHoldsNoRunPastItsContext(t *testing.T) {
	t.Parallel()
	atSteps(t, onPostgres, writingOperations, 1, func(w *world, op operation, step int) {
		ctx, cancel := context.WithCancel(w.t.Context())
		defer cancel()
		var armed, silent atomic.Bool
		w.overLines(func(connection net.Conn, message []byte) (int, error) {
			// The silence begins inside a transaction, which then cannot be rolled back either.
			if bytes.Contains(message, []byte("COMMIT\x00")) && armed.CompareAndSwap(true, false) {
				silent.Store(true)
				cancel()
			}
			if silent.Load() {
				return len(message), nil
			}
			return connection.Write(message)
		})
		_, err := w.attempt(ctx, op, w.config(w.server), at(step, func() { armed.Store(true) }))
		require.ErrorIs(w.t, err, context.Canceled)
		silent.Store(false)
		w.converges(op)
		count("stalls of PostgreSQL")
	})
}
