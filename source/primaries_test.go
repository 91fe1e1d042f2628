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
	before := f.checkpoint(f.Index)
	assert.True(t, f.changes(before, f.checkpoint(f.Index)).None())

	f.Proxy.SetHook(func(call *faultproxy.Call) {
		reply := call.Forward()
		reply.Body = bytes.ReplaceAll(reply.Body, []byte(`"ephemeral_id":"`), []byte(`"ephemeral_id":"next`))
	})
	assert.Contains(t, f.changes(before, f.checkpoint(f.Index)).FullReason, "was restarted or moved")

	f.fill(f.Index, 4, 5)
	after, err := f.reader(0).CheckpointAfter(t.Context(), f.Index, before)
	require.NoError(t, err)
	assert.Contains(t, f.changes(before, after).FullReason, "was restarted or moved")
}
