package testworld

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/verify"
)

// Result is all that came of an operation.
type Result struct {
	adapter.Report
	Err     error
	Entries []verify.Entry
	t       testing.TB
}

// Is demands the counts of records and of links, and the error and state that go with them.
func (r Result) Is(records adapter.Counts, links ...adapter.Counts) Result {
	r.t.Helper()
	if records.Failed+first(links).Failed == 0 {
		require.NoError(r.t, r.Err, "%q", r.Failures)
	} else {
		require.Equal(r.t, adapter.Partial, r.State, "%v", r.Err)
	}
	require.Equal(r.t, records, r.Counts, "records: %q %q", r.Failures, r.Warnings)
	require.Equal(r.t, first(links), r.Links, "links: %q %q", r.Failures, r.Warnings)
	return r
}

// Says demands a warning or a failure with this text.
func (r Result) Says(text string) Result {
	r.t.Helper()
	require.Contains(r.t, strings.Join(append(r.Warnings, r.Failures...), "\n"), text)
	require.NotEqual(r.t, adapter.Succeeded, r.State)
	return r
}

// Quietly demands a run with no warning and no failure.
func (r Result) Quietly() {
	r.t.Helper()
	require.Equal(r.t, adapter.Succeeded, r.State, "%q", r.Warnings)
}
