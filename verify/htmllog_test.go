package verify

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pageOf(t *testing.T, options HTMLOptions, entries ...Entry) string {
	t.Helper()
	var page bytes.Buffer
	log := NewHTMLLog(&page, options)
	for batch := range slices.Chunk(entries, 7) {
		require.NoError(t, log.Write(t.Context(), batch))
	}
	require.NoError(t, log.Close())
	require.NoError(t, log.Close())
	require.ErrorIs(t, log.Write(t.Context(), entries), fs.ErrClosed)
	return page.String()
}

func TestPageLeavesOutRowsInSyncFirst(t *testing.T) {
	inSync := slices.Repeat([]Entry{{Operation: "verify", Outcome: InSync}}, 100)
	findings := slices.Repeat([]Entry{{Operation: "verify", Outcome: Different}}, 25)

	page := pageOf(t, HTMLOptions{MaxFindings: 20}, slices.Concat(inSync, findings)...)
	assert.Equal(t, 20, strings.Count(page, `<article data-outcome="different"`))
	assert.Equal(t, 2, strings.Count(page, `<article data-outcome="inSync"`))
	assert.Contains(t, page, "only part of the log: 20 of 25 findings, and 2 of 100 records in sync")
	assert.Contains(t, page, "<b>100</b> in sync")

	assert.NotContains(t, pageOf(t, HTMLOptions{}, slices.Concat(inSync, findings)...), "only part")
	assert.Contains(t, pageOf(t, HTMLOptions{}), "logged no entries")
}

func TestOnlyVerifyIsLimited(t *testing.T) {
	value := strings.Repeat("x", 100<<10)
	large := Entry{Operation: "verify", Outcome: OnlyInIndex, Document: fmt.Appendf(nil, `{"text":%q}`, value)}
	assert.Contains(t, pageOf(t, HTMLOptions{MaxFindings: 20}, slices.Repeat([]Entry{large}, 10)...), "2 of 10 findings")

	large.Operation, large.Outcome = "refresh", Deleted
	page := pageOf(t, HTMLOptions{MaxFindings: 1}, slices.Repeat([]Entry{large}, 10)...)
	assert.Equal(t, 10, strings.Count(page, value))
	assert.NotContains(t, page, "only part")
}

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	assert.Equal(t, `a\u0000\u000d\xff\u202e\u00a0`+"é\n\ufffd", visible("a\x00\r\xff\u202e\u00a0é\n\ufffd"))
}
