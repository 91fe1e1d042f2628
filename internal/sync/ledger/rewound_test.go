package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/sync/reconcile/decide"
)

func TestRewoundSidesAreStoredAsAPropertyThatAnyReleaseCanRead(t *testing.T) {
	plain := Record{Base: &Base{Properties: []Agreed{{Key: 5, Value: 6}}}}
	rewound := plain.Rewind(decide.IndexSide | decide.ThreadSide)
	assert.Zero(t, plain.Base.Rewound)

	stored := encodeRecord(rewound)
	assert.Equal(t, encodeRecord(Record{Base: &Base{Properties: []Agreed{{Key: 0, Value: 3}, {Key: 5, Value: 6}}}}), stored)
	decoded, err := decodeRecord(stored[1:])
	require.NoError(t, err)
	assert.Equal(t, rewound, decoded)
}
