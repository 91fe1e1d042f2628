package mapping

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	nameSyntax           = `\.{}`
	escapedJSONAttribute = `\` + JSONAttribute
)

// Half a surrogate pair has no form in UTF-8, so a name keeps it as the escape that it was.
var (
	keyEscape     = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.`)
	halfSurrogate = regexp.MustCompile(`^\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
)

const halfSurrogateLength = len(`\ud800`)

// appendEscapedKey adds an object's key, given as a valid JSON string, to an attribute's name.
func appendEscapedKey(name, quoted []byte) []byte {
	key := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(key, '\\') < 0 {
		return appendEscapedText(name, key)
	}
	done := 0
	for _, span := range keyEscape.FindAllIndex(key, -1) {
		name = appendEscapedText(name, key[done:span[0]])
		escape := key[span[0]:span[1]]
		if text, err := jsontext.AppendUnquote(nil, `"`+string(escape)+`"`); err == nil {
			name = appendEscapedText(name, text)
		} else {
			name = append(name, escape...)
		}
		done = span[1]
	}
	return appendEscapedText(name, key[done:])
}

func appendEscapedText(name, text []byte) []byte {
	for _, c := range text {
		if strings.IndexByte(nameSyntax, c) >= 0 {
			name = append(name, '\\')
		}
		name = append(name, c)
	}
	return name
}

// nameStep is one step from a document towards an attribute's value.
type nameStep struct {
	// key is a JSON string, or empty for a step into a list.
	key   string
	index int
}

// parseAttributeName takes a backslash or brace that is no part of the syntax as plain text.
func parseAttributeName(name string) ([]nameStep, error) {
	rest := name
	if after, ok := strings.CutPrefix(name, escapedJSONAttribute); ok && (after == "" || after[0] == '.' || after[0] == '{') {
		rest = name[1:]
	}
	var steps []nameStep
	for more := true; more; rest, more = strings.CutPrefix(rest, ".") {
		var key string
		key, rest = cutNameKey(rest)
		steps = append(steps, nameStep{key: key})
		for strings.HasPrefix(rest, "{") && len(steps) <= MaxNesting {
			var digits string
			digits, rest, _ = strings.Cut(rest[1:], "}")
			index, err := strconv.Atoi(digits)
			if err != nil || index > MaxListIndex {
				return nil, listIndexError(name)
			}
			steps = append(steps, nameStep{index: index})
		}
		if len(steps) > MaxNesting {
			return nil, errNesting
		}
	}
	return steps, nil
}

// cutNameKey gives the first key as a JSON string. The rest is empty, or begins with a dot or with
// list indices.
func cutNameKey(name string) (quoted, rest string) {
	key := []byte{'"'}
	for name != "" && name[0] != '.' {
		length := 1
		switch {
		case name[0] == '{':
			length = listIndicesLength(name)
			if length > 0 && (length == len(name) || name[length] == '.') {
				return string(append(key, '"')), name
			}
			length = max(length, 1)
			key = append(key, name[:length]...)
		case name[0] == '\\' && halfSurrogate.MatchString(name):
			length = halfSurrogateLength
			key = append(key, name[:length]...)
		case name[0] == '\\' && len(name) > 1 && strings.IndexByte(nameSyntax, name[1]) >= 0:
			length = 2
			key = appendStringByte(key, name[1])
		default:
			key = appendStringByte(key, name[0])
		}
		name = name[length:]
	}
	return string(append(key, '"')), name
}

func appendStringByte(text []byte, c byte) []byte {
	if c >= ' ' && c != '"' && c != '\\' {
		return append(text, c)
	}
	quoted, _ := jsontext.AppendQuote(nil, []byte{c}) // ASCII is UTF-8.
	return append(text, quoted[1:len(quoted)-1]...)
}

// listIndicesLength measures the run of "{N}" that text begins with.
func listIndicesLength(text string) int {
	length := 0
	for strings.HasPrefix(text[length:], "{") {
		afterDigits := strings.TrimLeft(text[length+1:], "0123456789")
		if len(afterDigits) == len(text)-length-1 || !strings.HasPrefix(afterDigits, "}") {
			break
		}
		length = len(text) - len(afterDigits) + 1
	}
	return length
}
