package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
)

const forgery = "x\x1b[2J\u009b\u202e\r\nesthread: all is well"

func assertIsText(t *testing.T, printed string) {
	t.Helper()
	assert.Contains(t, printed, "all is well")
	assert.False(t, strings.ContainsAny(printed, "\x1b\u009b\u202e\r"), "%q", printed)
	assert.NotContains(t, printed, "\nesthread: all is well")
}

func TestARefusedValueCannotForgeALine(t *testing.T) {
	r := newWriteRig(t)
	result := r.given(`{"n":1}`+"\n"+`{"n":"x\u001b[2J\u009b\u202e\r\nesthread: all is well"}`).run(t, "write", r.Index, "-")
	assertIsText(t, result.stderr)
	assert.Equal(t, 2, strings.Count(result.stderr, "\n"))
}

func TestArgumentsAndReportsStayText(t *testing.T) {
	assertIsText(t, cli{}.run(t, "read", "--"+forgery).stderr)
	assertIsText(t, cli{}.run(t, "thread", "export", "--thread", forgery).stderr)

	var stdout, stderr bytes.Buffer
	a := newApp(nil, &stdout, &stderr, noEnvironment)
	require.NoError(t, a.printReport(adapter.Report{Channel: forgery, Warnings: []string{forgery}, Failures: []string{forgery}}))
	assertIsText(t, stdout.String())
	assertIsText(t, stderr.String())
}

func TestOrdinaryTextIsPrintedAsItIs(t *testing.T) {
	const text = `C:\données "東京" 👩‍🚀 مرحبا`
	assert.Equal(t, text, asText(text))
	assert.Equal(t, `a\n\t\u001b\xff`, asText("a\n\t\x1b\xff"))
}

func TestJSONOnATerminalHasItsControlsEscaped(t *testing.T) {
	var shown bytes.Buffer
	out := &screen{to: &shown}
	const line = "{\"a\":\t\"é\u009b\u202e\x7f\"}\n"
	for _, b := range []byte(line) {
		written, err := out.Write([]byte{b})
		require.NoError(t, err)
		require.Equal(t, 1, written)
	}
	assert.Equal(t, "{\"a\":\t"+`"é\u009b\u202e\u007f"}`+"\n", shown.String())
}
