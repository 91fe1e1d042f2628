package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// writeThrough writes 5000 documents, and gives the hook each bulk request with its number and a Ctrl-C.
func (r writeRig) writeThrough(hook func(call *faultproxy.Call, number int, interrupt func())) (counts writeCounts, stderr string) {
	r.Helper()
	ctx, interrupt := context.WithCancel(r.Context())
	defer interrupt()
	r.OnBulk(func(number int, call *faultproxy.Call) { hook(call, number, interrupt) })
	var report, messages bytes.Buffer
	input := strings.NewReader(strings.Repeat("{}\n", 5000))
	args := []string{"write", r.Index, "-", "--json", "--url", r.Proxy.URL()}
	require.Equal(r, exitFailed, run(ctx, args, input, &report, &messages, noEnvironment))
	require.NoError(r, json.Unmarshal(report.Bytes(), &counts))
	r.Do(http.MethodPost, "/"+r.Index+"/_refresh", "")
	return counts, messages.String()
}

func TestAnInterruptedWriteCountsWhatWasStored(t *testing.T) {
	r := newWriteRig(t)
	counts, stderr := r.writeThrough(func(call *faultproxy.Call, _ int, interrupt func()) {
		interrupt()
		call.Delay(100 * time.Millisecond)
	})
	assert.Equal(t, writeCounts{Operation: "write", State: "canceled", Created: len(r.lines(r.Index))}, counts)
	assert.Positive(t, counts.Created)
	assert.LessOrEqual(t, counts.Created, 2000)
	assert.Equal(t, "esthread: canceled\n", stderr)
}

func TestAnInterruptedWriteSaysWhatItCannotKnow(t *testing.T) {
	r := newWriteRig(t)
	counts, stderr := r.writeThrough(func(call *faultproxy.Call, _ int, interrupt func()) {
		call.Forward()
		interrupt()
		call.Hang()
	})
	assert.Equal(t, "canceled", counts.State)
	assert.Zero(t, counts.Created)
	assert.Contains(t, stderr, fmt.Sprintf("esthread: %d of the %d failed may have been written", len(r.lines(r.Index)), counts.Failed))
}

func TestNothingIsWrittenPastTheLineOfAnOutage(t *testing.T) {
	r := newWriteRig(t)
	counts, stderr := r.writeThrough(func(call *faultproxy.Call, number int, _ func()) {
		if call.Delay(100 * time.Millisecond); number == 2 {
			call.Answer(http.StatusUnauthorized, `{}`)
		}
	})
	assert.Equal(t, "failed", counts.State)
	assert.Equal(t, 1000, counts.Created)
	assert.Len(t, r.lines(r.Index), 1000)
	assert.Contains(t, stderr, "stopped at line 1001")
	assert.NotContains(t, stderr, "may have been written")
}
