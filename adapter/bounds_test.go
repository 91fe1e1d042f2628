package adapter_test

import (
	"context"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/verify"
)

func TestMemoryDoesNotFollowTheFindings(t *testing.T) {
	const findings, batch, mostBytesEach = 10_000, 200, 50
	w := newSerialWorld(t)
	w.Fill("@ships", findings)
	// The proxy would keep every request.
	fleet := w.Channel("fleet", "@ships", func(config *adapter.Config) { config.Transport, config.BatchSize = w.Server, batch })
	var live []int64
	fleet.Verify(adapter.VerifyOptions{Options: adapter.Options{
		Log: verify.NewJSONLog(io.Discard),
		OnProgress: func(adapter.Progress) {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live = append(live, int64(stats.HeapAlloc))
		},
	}}).Is(counts{OnlyInIndex: findings})
	require.GreaterOrEqual(t, len(live), findings/batch)
	// How much has been read ahead varies, so the least of several counts.
	early, late := slices.Min(live[5:15]), slices.Min(live[len(live)-15:len(live)-5])
	assert.Less(t, late-early, int64(findings*mostBytesEach))
}

type binaryListing struct{ thread.Thread }

func (binaryListing) List(context.Context, thread.PageRequest) (thread.Page, error) {
	return thread.Page{Next: "\xff"}, nil
}

type binaryFeed struct{ thread.Thread }

func (binaryFeed) Changes(context.Context, thread.ChangesRequest) (thread.ChangePage, error) {
	return thread.ChangePage{Cursor: "\xff"}, nil
}

func TestACursorThatCannotBeStoredIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/1", `{}`)
	for _, host := range []thread.Thread{binaryListing{w.View("fleet")}, binaryFeed{w.View("fleet")}} {
		err := w.Channel("fleet", "@ships", func(config *adapter.Config) { config.Thread = host }).Publish().Err
		require.ErrorIs(t, err, eserr.ErrInvalid)
		assert.ErrorContains(t, err, `its cursor "\xff" is not UTF-8`)
	}
}
