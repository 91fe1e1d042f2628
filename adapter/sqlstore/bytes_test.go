package sqlstore

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// endless repeats a byte, and fails a reader that takes much more than one item's worth.
type endless struct {
	char  byte
	given int
}

func (e *endless) Read(buffer []byte) (int, error) {
	if e.given += len(buffer); e.given > mapping.MaxDocumentBytes+2*batchBytes {
		return 0, errors.New("read too far")
	}
	for i := range buffer {
		buffer[i] = e.char
	}
	return len(buffer), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	store := source{"sqlite", ":memory:"}.store(t)
	refusal := func(start string, char byte) error {
		_, err := store.Import(t.Context(), io.MultiReader(strings.NewReader(shipLine+start), &endless{char: char}), ImportOptions{})
		require.ErrorContains(t, err, "line 2: ")
		return err
	}
	require.ErrorIs(t, refusal(`{"id":"a","name":"`, 'a'), eserr.ErrTooLarge)
	require.ErrorContains(t, refusal("", 0), "malformed JSON")
	require.ErrorContains(t, refusal("", '"'), "must be a JSON object")
	assert.Empty(t, export(t, store))
}

func TestInputThatBreaksOffIsNotImported(t *testing.T) {
	store := source{"sqlite", ":memory:"}.store(t)
	for _, failure := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection closed: %w", io.EOF)} {
		_, err := store.Import(t.Context(), io.MultiReader(strings.NewReader(shipLine), iotest.ErrReader(failure)), ImportOptions{})
		require.Equal(t, failure, err)
	}
	assert.Empty(t, export(t, store))
}

func TestPagesOfLargeItemsEndEarly(t *testing.T) {
	var text strings.Builder
	for i := range 12 {
		fmt.Fprintf(&text, `{"id":"%02d","shapes":[],"name":"","owner":"fleet","properties":{"s":"%s"},"links":[]}`+"\n", i, strings.Repeat("x", 1<<20))
	}
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		importText(t, store, text.String())
		first, err := store.Channel("fleet").List(t.Context(), thread.PageRequest{Limit: 1000})
		require.NoError(t, err)
		require.Equal(t, []string{"00", "01", "02", "03", "04", "05", "06", "07"}, mapped(first.Items, idOf))
		rest, err := store.Channel("fleet").List(t.Context(), thread.PageRequest{Limit: 1000, Cursor: first.Next})
		require.NoError(t, err)
		assert.Equal(t, []string{"08", "09", "10", "11"}, mapped(rest.Items, idOf))
		assert.Empty(t, rest.Next)

		count := 0
		for item, err := range store.All(t.Context()) {
			require.NoError(t, err)
			require.Greater(t, len(item.Properties), 1<<20)
			count++
		}
		assert.Equal(t, 12, count)
		assert.Equal(t, ImportReport{Unchanged: 12}, importText(t, store, export(t, store)))
	})
}

func TestPagesOfItemsWithManyLinksEndEarly(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		var links []mapping.Link
		for _, id := range []string{"a", "b", "c"} {
			put(t, store, itemOf(id, "fleet"))
			for n := range 1600 {
				links = append(links, mapping.Link{Source: id, Name: fmt.Sprintf("%02000d", n), Target: "a"})
			}
		}
		require.NoError(t, store.Put(t.Context(), nil, links...))
		require.NoError(t, store.db.read(t.Context(), func(s *session) error {
			lines, more, err := linesAfter(s, "", batchSize)
			assert.Equal(t, 2, len(lines))
			assert.True(t, more)
			return err
		}))
		assert.Equal(t, len(links), strings.Count(export(t, store), `"target"`))
		assert.Equal(t, len(links), importText(t, store, `{"id":"a"} {"id":"b"} {"id":"c"}`).LinksRemoved)
	})
}
