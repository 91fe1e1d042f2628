package testworld

import (
	"context"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
)

// Patience is how long a test waits for what a follower does by itself.
const Patience = time.Minute

// Follow follows until stop is called or the test ends.
func (c *Channel) Follow(optional ...adapter.FollowOptions) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var follower sync.WaitGroup
	follower.Go(func() { assert.NoError(c.t, c.Channel.Follow(ctx, first(optional))) })
	stop = func() { cancel(); follower.Wait() }
	c.t.Cleanup(stop)
	return stop
}

// Wait is the channel's, for some items or for all.
func (c *Channel) Wait(ids ...string) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	return c.Channel.Wait(ctx, adapter.WaitOptions{IDs: ids})
}

// Settles demands that all which was committed becomes searchable.
func (c *Channel) Settles() {
	c.t.Helper()
	require.NoError(c.t, c.Wait())
}

// Status is the channel's.
func (c *Channel) Status() adapter.Status {
	c.t.Helper()
	status, err := c.Channel.Status(c.t.Context())
	require.NoError(c.t, err)
	return status
}

// Reaches waits for a status.
func (c *Channel) Reaches(wanted func(adapter.Status) bool) adapter.Status {
	c.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(20 * time.Millisecond) {
		status := c.Status()
		if wanted(status) {
			return status
		}
		require.True(c.t, time.Now().Before(deadline), "the status stays %+v", status)
	}
}
