// The race detector takes minutes over this much text, and has only one goroutine to watch.

//go:build !race

package records_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/records"
)

func TestAnOversizedRecordFailsAlone(t *testing.T) {
	input := io.MultiReader(strings.NewReader(`{"a":1`), io.LimitReader(spaces{}, mapping.MaxDocumentBytes*3/2), strings.NewReader("}\n{}"))
	var errs []error
	for record, err := range records.Read(input, records.ReadOptions{}) {
		require.NoError(t, err)
		errs = append(errs, record.Err)
	}
	require.Len(t, errs, 2)
	require.ErrorIs(t, errs[0], eserr.ErrTooLarge)
	require.NoError(t, errs[1])
}

type spaces struct{}

func (spaces) Read(into []byte) (int, error) { return copy(into, strings.Repeat(" ", len(into))), nil }
