package buffer_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
)

// startRetrying has a TTL of 3 s, and the client's default of five retries.
func startRetrying(t *testing.T, server *stubServer) *rig {
	client, err := sink.NewClient(sink.Config{Transport: server})
	require.NoError(t, err)
	r := &rig{t: t}
	r.Buffer, err = buffer.New(t.Context(), buffer.Config{
		Client: client, OnDrop: func(item sink.Item, err error) { r.drops.Store(item.ID, err) },
		Settings: buffer.Settings{TTL: 3 * time.Second, FlushTimeout: time.Millisecond, WorkerPeriod: 100 * time.Millisecond},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close(t.Context()) })
	return r
}

func TestTTLHoldsThroughRetries(t *testing.T) {
	for _, stalled := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			server := new(stubServer)
			server.down.Store(true)
			server.stalled.Store(stalled)
			r := startRetrying(t, server)
			assert.Zero(t, r.after(2*time.Second, "old").Expired)
			assert.Zero(t, r.after(900*time.Millisecond, "young").Expired)
			assert.EqualValues(t, 1, r.after(300*time.Millisecond).Expired)
			require.ErrorIs(t, r.drop("old"), buffer.ErrExpired)
			assert.EqualValues(t, 2, r.after(2*time.Second).Expired)

			r.after(0, "last")
			began := time.Now()
			require.Error(t, r.Close(t.Context()))
			assert.Less(t, time.Since(began), 3100*time.Millisecond)
			require.Error(t, r.drop("last"))
		})
	}
}

func TestAnEntryThatExpiresTakesNoYoungerOneWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(stubServer)
		server.down.Store(true)
		r := startRetrying(t, server)
		r.after(2900*time.Millisecond, "old")
		r.after(0, "young")
		time.AfterFunc(500*time.Millisecond, func() { server.down.Store(false) })
		require.ErrorContains(t, r.Close(t.Context()), "503")
		assert.Equal(t, buffer.Stats{Added: 2, Stored: 1, Expired: 1}, r.Stats())
	})
}
