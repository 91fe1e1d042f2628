package digest_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/value/digest"
)

// Each row is one value: its spellings are equal, and differ from those of every other row.
var spellings = [][]string{
	{`null`}, {`""`}, {`[]`, `[ ]`}, {`{}`, " {\n} "}, {`false`}, {`true`}, {`"null"`}, {`[null]`}, {`[[]]`}, {`{"a":null}`},
	{`0`, `-0`, `0.0`, `0e10`, `-0.00E-3`},
	{`1`, `1.0`, `10e-1`, `0.1E+1`}, {`-1`}, {`"1"`}, {`10`, `1e1`},
	{`1.1`, `1.10`, `110e-2`},
	{`9007199254740993`}, {`9007199254740992`},
	{`0.1`}, {`0.10000000000000001`},
	{`1e400`, `10e399`}, {`1e401`}, {`1e99999999999999999999`, `10e99999999999999999998`},
	{`"é/\n"`, `"\u00e9\/\u000A"`}, {`"e\u0301/\n"`},
	{`"😀"`, `"\ud83d\uDE00"`},
	{`"\ud800"`, `"\uD800"`}, {`"\ud801"`}, {`"\ufffd"`}, {`"\\ud800"`}, {`"\ud800\u0041"`, `"\ud800A"`},
	{`["a","b"]`}, {`["b","a"]`}, {`["a\",\"b"]`, `["a\u0022,\u0022b"]`}, {`[1,2]`}, {`[12]`},
	{`{"a":1,"b":{"c":[1,{"e":2,"d":3}]}}`, `{ "b" : {"c":[1.0, {"d":3,"\u0065":2}]}, "a":1 }`},
	{`{"a":{"b":1}}`}, {`{"a.b":1}`},
}

func TestOnlySpellingIsIgnored(t *testing.T) {
	for i, row := range spellings {
		for j, other := range spellings {
			for _, a := range row {
				for _, b := range other {
					assert.Equal(t, i == j, digest.Equal([]byte(a), []byte(b)), "%s and %s", a, b)
					assert.Equal(t, i == j, digest.Value([]byte(a)) == digest.Value([]byte(b)), "%s and %s", a, b)
				}
			}
		}
	}
}

func TestAnExponentOfAnyLengthIsShiftedExactly(t *testing.T) {
	for _, digits := range []string{"0", "007", "999999999999999999", "1000000000000000000", "0099999999999999999999", "100000000000000000011"} {
		for _, sign := range []string{"", "+", "-"} {
			for mantissa, shift := range map[string]int64{"1": 0, "10": 1, "0.1": -1, "1000000000000": 12, "0.000000000001": -12} {
				want, _ := new(big.Int).SetString(sign+digits, 10)
				number := mantissa + "e" + sign + digits
				assert.Equal(t, "1e"+want.Add(want, big.NewInt(shift)).String(), string(digest.Canonical(nil, []byte(number))), number)
			}
		}
	}
}

func TestInvalidJSONEqualsOnlyItself(t *testing.T) {
	assert.True(t, digest.Equal([]byte(`{"a":1 /* x */}`), []byte(`{"a":1 /* x */}`)))
	assert.False(t, digest.Equal([]byte(`{"a":1 /* x */}`), []byte(`{"a":1}`)))
	assert.False(t, digest.Equal(nil, []byte(`null`)))
}

func TestGoldenForm(t *testing.T) {
	value := []byte(`{"b": [1.50, -200, 0.0, true, null], "a": "x\"\u00e9\uD800\t"}`)
	form := "{\"a\":\"x\\\"é\\ud800\t\",\"b\":[15e-1,-2e2,0,true,null]}"
	assert.Equal(t, form, string(digest.Canonical(nil, value)))
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(form)))[:16], digest.Value(value).String())
}

func FuzzWhiteSpaceNeverCounts(f *testing.F) {
	for _, row := range spellings {
		f.Add([]byte(row[0]))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if !json.Valid(value) || len(value) > 1000 {
			return
		}
		indented, err := json.MarshalIndent(json.RawMessage(value), "", " ")
		require.NoError(t, err)
		require.Equal(t, digest.Value(value), digest.Value(indented))
	})
}
