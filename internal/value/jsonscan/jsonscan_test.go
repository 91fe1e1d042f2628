package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/value/jsonscan"
)

var samples = []string{
	`{"a":[1,-0.5e+10,0,1E2,true,false,null,{},[]],"long enough for two words":"\"\\\/\b\f\n\r\t\u00e9\uD800 é plain text"}`,
	" [ { \"a\" : { \"b\" : [ [ ] , { } ] } } ,\n\t\r 12 ] ",
	`"short"`, `-12.5`, `null`,
}

// agrees compares both ways through a text with the standard library.
func agrees(t *testing.T, text []byte) {
	t.Helper()
	want := json.Valid(text)
	if jsonscan.Valid(text) != want {
		t.Fatalf("Valid(%.200q) is not %t", text, want)
	}
	cursor := jsonscan.NewCursor(text)
	var err error
	switch trimmed := bytes.TrimSpace(text); {
	case len(text) > 10_000: // A walk does not count its own level of nesting.
		return
	case bytes.HasPrefix(trimmed, []byte("{")):
		err = cursor.Object(func([]byte) error { return cursor.Skip() })
	case bytes.HasPrefix(trimmed, []byte("[")):
		err = cursor.Array(cursor.Skip)
	default:
		err = cursor.Skip()
	}
	if walked := err == nil && cursor.End() == nil; walked != want {
		t.Fatalf("the walk through %.200q says %t: %v", text, walked, err)
	}
}

func TestEveryChangeOfOneByteIsJudgedAsTheStandardLibraryDoes(t *testing.T) {
	for _, sample := range samples {
		require.True(t, jsonscan.Valid([]byte(sample)), sample)
		for at := range len(sample) {
			agrees(t, []byte(sample[:at]))
			agrees(t, []byte(sample[:at]+sample[at+1:]))
			for b := range 256 {
				other := string([]byte{byte(b)})
				agrees(t, []byte(sample[:at]+other+sample[at:]))
				agrees(t, []byte(sample[:at]+other+sample[at+1:]))
			}
		}
	}
}

func TestNestingHasTheStandardLimit(t *testing.T) {
	for depth, want := range map[int]bool{33: true, 10_000: true, 10_001: false} {
		text := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		assert.Equal(t, want, jsonscan.Valid(text), depth)
		agrees(t, text)
	}
}

func TestValues(t *testing.T) {
	cursor := jsonscan.NewCursor([]byte(`"a\u00e9\"" -9223372036854775808 true false null [ 1.10 ]`))
	text, err := cursor.Text()
	require.NoError(t, err)
	assert.Equal(t, `aé"`, string(text))
	assert.False(t, cursor.Null())
	number, err := cursor.Int64()
	require.NoError(t, err)
	assert.Equal(t, int64(-1<<63), number)
	for _, want := range []bool{true, false} {
		value, err := cursor.Bool()
		require.NoError(t, err)
		assert.Equal(t, want, value)
	}
	assert.True(t, cursor.Null())
	raw, err := cursor.Raw()
	require.NoError(t, err)
	assert.Equal(t, `[ 1.10 ]`, string(raw))
	require.NoError(t, cursor.End())

	for _, text := range []string{``, `1.5`, `9223372036854775808`, `null`, `[`} {
		number, word, content := jsonscan.NewCursor([]byte(text)), jsonscan.NewCursor([]byte(text)), jsonscan.NewCursor([]byte(text))
		_, err := number.Int64()
		require.Error(t, err, text)
		_, err = word.Bool()
		require.Error(t, err, text)
		_, err = content.Text()
		require.Error(t, err, text)
	}
}

func FuzzAgreement(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(agrees)
}

func BenchmarkValid(b *testing.B) {
	line := `{"sku":"AB-123456","name":"a plain description of goods","quantity":3,"price":19.95}`
	text := []byte(`{"placed":"2026-01-01T00:00:00Z","lines":[` + strings.Repeat(line+",", 8) + line + `]}`)
	for name, valid := range map[string]func([]byte) bool{"jsonscan": jsonscan.Valid, "jx": jx.Valid, "standard": json.Valid} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if !valid(text) {
					b.Fatal("not valid")
				}
			}
		})
	}
}
