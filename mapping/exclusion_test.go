package mapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping"
)

func TestAnExclusionAppliesToPatternsAndNotToNames(t *testing.T) {
	indices, err := mapping.ParseIndices(`-logs-b, logs-*:log, -logs-old*, logs-old-kept`)
	require.NoError(t, err)
	for index, want := range map[string]bool{"logs-a": true, "logs-b": false, "logs-bb": true, "logs-old-1": false, "logs-old-kept": true} {
		_, listed := indices.ShapeOf(index)
		assert.Equal(t, want, listed, index)
	}
}
