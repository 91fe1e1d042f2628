package jsonscan

import (
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

// IDText gives the document id that a JSON value stands for: a string's text, or a number's digits as
// written. Null and no value give "".
func IDText(value json.RawMessage) (string, error) {
	switch kind := jsontext.Value(value).Kind(); {
	case len(value) == 0 || kind == 'n':
		return "", nil
	case kind == '0':
		return string(value), nil
	case kind == '"':
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			return string(text), nil
		}
	}
	return "", fmt.Errorf("%w: %.60s is neither text nor a number", eserr.ErrInvalid, value)
}
