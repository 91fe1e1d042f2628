package digest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/value/digest"
)

// An exponent of five digits is more than exact arithmetic should be asked for.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{5}`)

// meaning is a second canonical form, made by encoding/json and math/big. It is empty for text that
// they would not read exactly: repeated names, halves of surrogate pairs and huge exponents.
func meaning(text []byte) string {
	if !utf8.Valid(text) || !jsontext.Value(text).IsValid() || hugeExponent.Match(text) {
		return ""
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return ""
	}
	return spell(value)
}

func spell(value any) string {
	switch value := value.(type) {
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(value))
		return exact.String()
	case []any:
		var elements []string
		for _, element := range value {
			elements = append(elements, spell(element))
		}
		return fmt.Sprint(elements)
	case map[string]any:
		members := map[string]string{}
		for name, member := range value {
			members[fmt.Sprintf("%q", name)] = spell(member)
		}
		return fmt.Sprint(members)
	}
	return fmt.Sprintf("%#v", value)
}

func FuzzEqualAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range [][2]string{
		{`{"a":1.0,"b":"\u00e9"}`, `{"b":"é","a":10e-1}`}, {`9007199254740993`, `9007199254740992`}, {`-0`, `0.0e5`}, {`[]`, `{}`},
		{`"\ud83d\ude00\/"`, `"😀/"`}, {`["a,b"]`, `["a","b"]`}, {`"1"`, `1`}, {`{"a":null}`, `{}`}, {`"\\n"`, `"\n"`},
	} {
		f.Add([]byte(seed[0]), []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		equal := digest.Equal(a, b)
		if meaningOfA, meaningOfB := meaning(a), meaning(b); meaningOfA != "" && meaningOfB != "" {
			require.Equal(t, meaningOfA == meaningOfB, equal)
			require.Equal(t, equal, digest.Value(a) == digest.Value(b))
		}
	})
}

func FuzzRespellingKeepsTheDigest(f *testing.F) {
	f.Add([]byte(`{"b":["<\u0041\/\t",1.50],"a":{"é":null,"":false}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if meaning(text) == "" {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var value any
		require.NoError(t, decoder.Decode(&value))
		respelled, err := json.Marshal(value)
		require.NoError(t, err)
		require.Equal(t, string(digest.Canonical(nil, text)), string(digest.Canonical(nil, respelled)))
	})
}
