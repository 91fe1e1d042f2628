package adapter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for cause, spoil := range map[string]func(*adapter.Config){
		"needs a name":           func(c *adapter.Config) { c.Name = "" },
		"no space at either end": func(c *adapter.Config) { c.Name = "fleet " },
		"either a Thread or":     func(c *adapter.Config) { c.Mirror = c.Thread },
		"needs a Ledger":         func(c *adapter.Config) { c.Ledger = nil },
		"listed by name":         func(c *adapter.Config) { asMirror(c); c.Indices = mapping.Indices{{Index: "a*"}} },
		"BatchSize":              func(c *adapter.Config) { c.BatchSize = 5001 },
		"at most 30s":            func(c *adapter.Config) { c.Lease = time.Minute },
		"IndexSettings is not a": func(c *adapter.Config) { c.IndexSettings = []byte(`[]`) },
		"cannot contain ','":     func(c *adapter.Config) { c.Indices = mapping.Indices{{Index: "a,b"}} },
		"the channel's own":      func(c *adapter.Config) { c.Indices = mapping.Indices{{Index: "sbe_control_index"}} },
		"are both":               func(c *adapter.Config) { c.ControlIndex, c.RelationsIndex = "a", "a" },
		`unknown type "datetime"`: func(c *adapter.Config) {
			c.Shapes = mapping.Shapes{"s": {Properties: map[string]mapping.Property{"p": {Type: "datetime"}}}}
		},
	} {
		config := adapter.Config{Name: "fleet", Thread: threadtest.NewStore().Channel("fleet"), Ledger: threadtest.NewLedger()}
		spoil(&config)
		_, err := adapter.New(config)
		require.ErrorIs(t, err, eserr.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestALedgerOfANewerReleaseIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	swapped, err := w.Ledger.CompareAndSwap(t.Context(), []thread.Swap{{Key: "esthread/fleet/channel", New: []byte{2}}})
	require.NoError(t, err)
	require.True(t, swapped)
	fleet := w.Channel("fleet", "")
	refused := fleet.Publish()
	require.ErrorIs(t, refused.Err, eserr.ErrNewerFormat)
	assert.Contains(t, refused.Error, "format 2")
	require.ErrorIs(t, fleet.ClearConflicts(t.Context(), "any"), eserr.ErrNewerFormat)
	var last error
	for _, last = range fleet.Conflicts(t.Context()) {
		require.Error(t, last)
	}
	require.ErrorIs(t, last, eserr.ErrNewerFormat)
}
