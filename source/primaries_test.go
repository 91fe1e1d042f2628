package source_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestAPrimaryInAnotherProcessMayHaveLostWrites(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 4)
	before := f.checkpoint(f.index)
	assert.True(t, f.changes(before, f.checkpoint(f.index)).None())

	f.proxy.SetHook(func(call *faultproxy.Call) {
		reply := call.Forward()
		reply.Body = bytes.ReplaceAll(reply.Body, []byte(`"ephemeral_id":"`), []byte(`"ephemeral_id":"next`))
	})
	assert.Contains(t, f.changes(before, f.checkpoint(f.index)).FullReason, "was restarted or moved")

	f.fill(f.index, 4, 5)
	after, err := f.reader(0).CheckpointAfter(t.Context(), f.index, before)
	require.NoError(t, err)
	assert.Contains(t, f.changes(before, after).FullReason, "was restarted or moved")
}
