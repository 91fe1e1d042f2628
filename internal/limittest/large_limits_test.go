//go:build limits

package limittest

import (
	"bytes"
	"io"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/sink"
)

// "make test-limits" runs these in a process that the system kills past a cap on memory or CPU time.

func TestInputPastTheLargeLimitsIsRefused(t *testing.T) {
	// oversized is twice the cap on memory, so it cannot be held whole.
	oversized := func(start, fill string) io.Reader {
		return io.MultiReader(strings.NewReader(start), io.LimitReader(repeating(fill), 3<<30))
	}
	justOver := func() []byte {
		return append(append([]byte(`{"a":"`), bytes.Repeat([]byte("a"), mapping.MaxDocumentBytes-7)...), `"}`...)
	}
	store, _, _ := newStore(t)
	client, err := sink.NewClient(sink.Config{Transport: noServer{}})
	require.NoError(t, err)
	for name, try := range map[string]func() error{
		"a line":                 func() error { return firstRecord(oversized(`{"a":"`, "a")) },
		"an element":             func() error { return firstRecord(oversized(`[{"a":"`, "a")) },
		"brackets without end":   func() error { return firstRecord(oversized(`{"a":`, "[")) },
		"a record just over":     func() error { return firstRecord(bytes.NewReader(justOver())) },
		"a document to flatten":  func() error { return errorOf(mapping.Flatten(justOver(), mapping.FlattenOptions{})) },
		"a document to write":    func() error { return client.Check(sink.Item{Index: "i", Body: justOver()}) },
		"a schema":               func() error { return errorOf(mapping.ParseSchema(justOver())) },
		"a reply":                func() error { return readEndlessReply(t.Context(), 0) },
		"names that repeat keys": func() error { return flatten(`{"` + letters(mebibyte) + `":[` + strings.Repeat("0,", 100_000) + `0]}`) },
		"a long list":            func() error { return flatten(`{"a":[` + strings.Repeat("0,", mapping.MaxListIndex+1) + `0]}`) },
		"an item to import": func() error {
			return errorOf(store.Import(t.Context(), io.LimitReader(oversized(`{"id":"a","name":"`, "a"), 300*mebibyte), sqlstore.ImportOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer debug.FreeOSMemory()
			require.ErrorIs(t, try(), eserr.ErrTooLarge)
		})
	}
}

func flatten(document string) error {
	return errorOf(mapping.Flatten([]byte(document), mapping.FlattenOptions{}))
}

// Each input is about a mebibyte, of a kind that invites reading or copying it over and over.
func TestAwkwardInputWithinTheLimitsEnds(t *testing.T) {
	countRecords := func(file string) func(*testing.T) {
		return func(t *testing.T) {
			count := 0
			for range records.Read(strings.NewReader(file), records.ReadOptions{}) {
				count++
			}
			require.Positive(t, count)
		}
	}
	fill := func(unit string) string { return strings.Repeat(unit, mebibyte/len(unit)) }
	for name, try := range map[string]func(*testing.T){
		"lines that open an object":  countRecords(fill("{\"a\":\n")),
		"lines that open a list":     countRecords(fill("{\"a\":[1,\n")),
		"lines that open a string":   countRecords(fill("{\"a\":\"\n")),
		"records on one line":        countRecords(fill("{}")),
		"broken elements":            countRecords("[" + fill(`{"a"},`) + "]"),
		"collections that never end": countRecords(fill("{\"type\":\"FeatureCollection\",\"features\":[\n")),
		"braces in a flat key": func(t *testing.T) {
			require.NoError(t, errorOf(mapping.Unflatten(mapping.Object{{Name: fill("{1") + fill("{1}") + "x", Value: []byte("1")}})))
		},
		"a long exponent": func(t *testing.T) {
			require.False(t, digest.Equal([]byte("1e"+fill("9")), []byte("1")))
		},
		"deep lists of a declared type": func(t *testing.T) {
			require.NoError(t, errorOf(mapping.Text.Comparable([]byte(nested("[", `"`+fill("a")+`"`, "]", 999)))))
		},
		"a point under many brackets": func(t *testing.T) {
			require.NoError(t, errorOf(geo.Field{Name: "g", Type: geo.Point}.Decode([]byte(nested("[", fill(`"1,2",`)+`"1,2"`, "]", 99)))))
		},
		"the most index names": func(t *testing.T) {
			var names []string
			for n := range 13_000 {
				names = append(names, strconv.FormatInt(int64(n), 36))
			}
			require.NoError(t, errorOf(mapping.ParseIndices(strings.Join(names, ","))))
		},
	} {
		t.Run(name, try)
	}
}
