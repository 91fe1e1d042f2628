package run_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/bridge"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

func TestASessionHoldsTheLeaseAcrossRuns(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	w.Fill("@ships", 3)
	channel := w.Channel("fleet", "@ships")
	session, err := run.Open(bridge.Borrow[*adapter.Channel, adapter.Report]().Config(channel.Channel, nil))
	require.NoError(t, err)
	publish := func(ctx context.Context) report.Counts {
		total, err := session.Run(ctx, plan.Request{Operation: plan.Publish}, run.Hooks{})
		require.NoError(t, err)
		return total.Records
	}

	require.NoError(t, session.Hold(t.Context(), "follow", func(ctx context.Context) error {
		assert.Equal(t, report.Counts{Created: 3}, publish(ctx))
		require.ErrorIs(t, channel.Publish().Err, eserr.ErrBusy)
		// Each run has a name of its own, or this one would pass over what the last has dealt with.
		w.Put("@ships/1", `{"n":10}`)
		assert.Equal(t, report.Counts{Updated: 1, Unchanged: 2}, publish(ctx))
		return nil
	}))

	channel.Publish().Is(adapter.Counts{Unchanged: 3})
	assert.Equal(t, report.Counts{Unchanged: 3}, publish(t.Context()), "it takes the lease again by itself")
}
