package spillsort

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRecordComesBackInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		sorter  Sorter
		noFile  bool
		windows func(int) bool
	}{
		"in memory":              {Sorter{RunBytes: 1 << 20, FileBytes: 1 << 20}, false, func(n int) bool { return n == 1 }},
		"through the file":       {Sorter{RunBytes: 500, FileBytes: 1 << 20}, false, func(n int) bool { return n == 1 }},
		"with a full file":       {Sorter{RunBytes: 500, FileBytes: 5000}, false, func(n int) bool { return n > 1 && n < 10 }},
		"with nowhere to put it": {Sorter{RunBytes: 500, FileBytes: 1 << 20}, true, func(n int) bool { return n > 30 }},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			t.Setenv("TMPDIR", folder)
			if c.noFile {
				t.Setenv("TMPDIR", folder+"/missing")
			}
			var added, drained []string
			windows := 0
			drain := func() {
				var window []string
				for record, err := range c.sorter.Drain() {
					require.NoError(t, err)
					window = append(window, string(record))
				}
				assert.True(t, slices.IsSorted(window))
				drained, windows = append(drained, window...), windows+1
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range 2000 {
				record := strings.Repeat(strconv.Itoa(random.IntN(500)), random.IntN(10))
				added = append(added, record)
				if !c.sorter.Add([]byte(record)) {
					drain()
				}
			}
			drain()
			c.sorter.Close()
			assert.Equal(t, slices.Sorted(slices.Values(added)), slices.Sorted(slices.Values(drained)))
			assert.True(t, c.windows(windows), "%d windows", windows)
			left, err := os.ReadDir(folder)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}
