//go:build unix

package faulttest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFullDiskUnderSQLiteStopsARunThatThenConverges(t *testing.T) {
	t.Parallel()
	atSteps(t, setting{}, scaled([]operation{publish}, writingOperations), scaled(1, 3), func(w *world, op operation, step int) {
		last := w.start(job{Operation: op, Lease: shortLease, HoldAt: step, FillDisk: true}).finish()
		require.Contains(w.t, last.Report.Error, "disk I/O error")
		w.requireSoundDatabase()
		w.converges(op)
		count("commits torn by a limit on file size")
	})
}

func (w *world) requireSoundDatabase() {
	var verdict string
	require.NoError(w.t, w.db.QueryRowContext(w.t.Context(), "PRAGMA integrity_check").Scan(&verdict))
	require.Equal(w.t, "ok", verdict)
}

func TestAReadOnlyIndexStopsOnlyTheRunsThatWriteToIt(t *testing.T) {
	t.Parallel()
	written := map[operation][]string{
		// A publish removes the control entry of a copy whose item it deletes.
		publish:     {controlIndex},
		softRefresh: {ships, parts, controlIndex, relationsIndex},
		hardRefresh: {ships, parts, controlIndex, relationsIndex},
		resetAll:    {parts, controlIndex, relationsIndex},
		verifyAll:   {},
	}
	// The last is what a server sets when its own disk is full.
	for _, block := range scaled([]string{"write"}, []string{"write", "read_only", "read_only_allow_delete"}) {
		ops := []operation{hardRefresh}
		if fullSet && block == "write" {
			ops = slices.Sorted(maps.Keys(written))
		}
		for _, op := range ops {
			for _, index := range scaled([]string{ships}, written[hardRefresh]) {
				t.Run(fmt.Sprint(block, "/", op, "/", index), func(t *testing.T) {
					t.Parallel()
					w := newWorld(t, setting{})
					set := func(value string) {
						w.server.Do(t, http.MethodPut, w.Prefix+index+"/_settings", fmt.Sprintf(`{"index.blocks.%s":%s}`, block, value))
					}
					t.Cleanup(func() { set("null") })
					set("true")
					_, err := w.attempt(t.Context(), op, w.config(w.server), nil)
					if slices.Contains(written[op], index) {
						require.ErrorContains(t, err, "cluster_block_exception")
						require.ErrorContains(t, err, w.Prefix+index)
					} else {
						require.NoError(t, err)
					}
					set("null")
					w.converges(op)
					count("runs on a read-only index")
				})
			}
		}
	}
}
