//go:build !race

package records_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/records"
)

// endless repeats a text, and counts what is read of it.
type endless struct {
	text string
	read int
}

func (e *endless) Read(into []byte) (int, error) {
	count := copy(into, e.text[e.read%len(e.text):])
	e.read += count
	return count, nil
}

func TestARecordWithoutEndStopsTheReading(t *testing.T) {
	for name, c := range map[string]struct{ start, fill string }{
		"zeros":      {"{", "\x00"},
		"a line":     {`{"a":"`, "a"},
		"an element": {`[{"a":"`, "a"},
		"a feature":  {`{"type":"FeatureCollection","features":[{"a":["`, strings.Repeat("a", 100) + `","`},
	} {
		t.Run(name, func(t *testing.T) {
			rest := &endless{text: strings.Repeat(c.fill, 1<<16)}
			input := io.MultiReader(strings.NewReader("\n"+c.start), io.LimitReader(rest, 4*mapping.MaxDocumentBytes))
			_, err := summarise(input, records.ReadOptions{})
			require.ErrorIs(t, err, eserr.ErrTooLarge)
			require.ErrorContains(t, err, "line 2")
			assert.Less(t, rest.read, 3*mapping.MaxDocumentBytes)
		})
	}
}

func TestACollectionCanBeFarLargerThanARecord(t *testing.T) {
	feature := `{"type":"Feature","properties":{"a":"` + strings.Repeat("a", 1<<20) + `"}},`
	const count = 210
	input := io.MultiReader(strings.NewReader(`{"type":"FeatureCollection","features":[`),
		io.LimitReader(&endless{text: feature}, int64(count*len(feature)-1)), strings.NewReader("]}"))
	read := 0
	for record, err := range records.Read(input, records.ReadOptions{}) {
		require.NoError(t, err)
		require.NoError(t, record.Err)
		read++
	}
	assert.Equal(t, count, read)
}
