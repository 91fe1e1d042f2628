package spillmap

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryKeyKeepsItsFirstValue(t *testing.T) {
	var m Map
	defer m.Close()
	const keys = memoryKeys + firstSlots/2 + 1000
	check := func(key int, offered uint64) {
		if value, err := m.LoadOrStore(strconv.Itoa(key), offered); err != nil || value != uint64(key) {
			t.Fatalf("key %d has %d: %v", key, value, err)
		}
	}
	for key := range keys {
		check(key, uint64(key))
	}
	for key := 0; key < keys; key += 7 {
		check(key, keys)
	}
	require.Len(t, m.memory, memoryKeys)
	require.Len(t, m.tables, 2)
}
