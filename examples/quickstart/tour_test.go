package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

func TestTour(t *testing.T) {
	server := estest.Start(t)
	var out strings.Builder
	require.NoError(t, showBoth(t.Context(), &out, server, server.IndexName(t), t.TempDir()))
	for _, line := range []string{
		"document 1: Kettle, in Tea things",
		"WHERE id = 1\n    document 2: Teapot, in Tea things",
		"=> publish: 3 created",
		"Albatross different serial is 9007199254740993 in the index and 9007199254740995 in the thread (moved: thread)",
		"=> verify: 3 different",
		"=> soft-refresh: 1 updated, 2 skipped, 1 in conflict",
		"=> refresh: 2 updated, 1 unchanged, 1 in conflict",
		"=> verify: 3 in sync",
		"document 3, crew: in the refresh, the index's 8 lost to 9",
	} {
		assert.Contains(t, out.String(), line+"\n")
	}
}
