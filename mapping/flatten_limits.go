package mapping

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

// The limits on a document that is flattened, unflattened or read from a file. Past one, the error
// matches [eserr.ErrTooLarge].
const (
	// MaxDocumentBytes is the size of the largest request that a server takes by default.
	MaxDocumentBytes = 100 << 20
	// MaxNesting counts the objects and arrays around a value.
	MaxNesting = 1000
	// MaxListIndex is the highest N in an attribute name such as "a{N}".
	MaxListIndex = 999_999
)

var (
	errDocumentBytes = fmt.Errorf("the document is %w: the limit is %d bytes", eserr.ErrTooLarge, MaxDocumentBytes)
	errNesting       = fmt.Errorf("the document's nesting is %w: the limit is %d levels", eserr.ErrTooLarge, MaxNesting)
)

// ParseDocument is [ParseObject] for text that a user brings: it holds the text to the limits, and
// its errors match [eserr.ErrInvalid] or [eserr.ErrTooLarge].
func ParseDocument(text json.RawMessage) (Object, error) {
	if err := checkDocumentLimits(text); err != nil {
		return nil, err
	}
	object, err := ParseObject(text)
	return object, explainSyntax(err)
}

func checkDocumentLimits(text []byte) error {
	switch {
	case len(text) > MaxDocumentBytes:
		return errDocumentBytes
	case len(bytes.TrimSpace(text)) == 0:
		return fmt.Errorf("%w: not a JSON object: it is empty", eserr.ErrInvalid)
	case jsontext.Value(text).Kind() != '{':
		return fmt.Errorf("%w: not a JSON object: it begins with %.20q", eserr.ErrInvalid, bytes.TrimSpace(text))
	case !utf8.Valid(text):
		return fmt.Errorf("%w: the text is not UTF-8; save it as UTF-8", eserr.ErrInvalid)
	case nestsTooDeep(text):
		return errNesting
	}
	return nil
}

func explainSyntax(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("%w: %w", eserr.ErrInvalid, err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("%w: the key %q occurs twice in one object", eserr.ErrInvalid, syntax.JSONPointer.LastToken())
	}
	return fmt.Errorf("%w: not valid JSON: %w", eserr.ErrInvalid, syntax.Err)
}

func nestsTooDeep(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxNesting {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxNesting; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxNesting
}
