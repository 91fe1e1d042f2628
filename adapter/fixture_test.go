package adapter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
)

type (
	channel = testworld.Channel
	result  = testworld.Result
	counts  = adapter.Counts
	sources = map[string]string
)

// world lets each file add the steps that its tests share.
type world struct{ *testworld.World }

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

func newSerialWorld(t *testing.T) *world { return &world{testworld.New(t)} }

// fleet is the usual channel, with its one document {"a":1,"b":1} published.
func (w *world) fleet(adjust ...func(*adapter.Config)) (*channel, string) {
	w.Helper()
	w.Put("@ships/1", `{"a":1,"b":1}`)
	fleet := w.Channel("fleet", "@ships:starship", adjust...)
	fleet.Publish().Is(counts{Created: 1})
	return fleet, w.ID("@ships/1")
}

func withShapes(t testing.TB, text string) func(*adapter.Config) {
	shapes, err := mapping.ParseShapes([]byte(text))
	require.NoError(t, err)
	return func(config *adapter.Config) { config.Shapes = shapes }
}
