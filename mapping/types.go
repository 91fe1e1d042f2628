package mapping

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Type is the declared type of a property. A type never changes a value. It says which values fit,
// which spellings are the same value, and how a new index maps the field. Null and lists of fitting
// values fit every type. The empty Type takes any value and leaves the mapping to the server.
type Type string

// The types.
const (
	Text    Type = "text"
	Keyword Type = "keyword"
	Integer Type = "integer"
	Decimal Type = "decimal"
	Boolean Type = "boolean"
	// Timestamp is an ISO 8601 date or time, in UTC unless it has an offset, or milliseconds since 1970.
	Timestamp Type = "timestamp"
	// JSON is any value. It is stored and not indexed, so its structure can vary.
	JSON Type = "json"
	HTML Type = "html"
	// Binary is a string in standard Base64.
	Binary Type = "binary"
)

const typeNames = "text, keyword, integer, decimal, boolean, timestamp, json, html and binary"

var fieldMappings = map[Type]string{
	Text:      `{"type":"text"}`,
	Keyword:   `{"type":"keyword"}`,
	Integer:   `{"type":"long"}`,
	Decimal:   `{"type":"double"}`,
	Boolean:   `{"type":"boolean"}`,
	Timestamp: `{"type":"date"}`,
	JSON:      `{"type":"object","enabled":false}`,
	HTML:      `{"type":"text"}`,
	Binary:    `{"type":"binary"}`,
}

// fieldMapping is the server's mapping for a field of this type, and nil for an empty or unknown one.
func (t Type) fieldMapping() json.RawMessage {
	if text, known := fieldMappings[t]; known {
		return json.RawMessage(text)
	}
	return nil
}

// Comparable checks that a valid JSON value fits the type, and returns the form to compare it by. That
// is the value itself, except that every spelling of one timestamp has the same form.
func (t Type) Comparable(value json.RawMessage) (json.RawMessage, error) {
	if t == "" || t == JSON || string(value) == "null" {
		return value, nil
	}
	if bytes.HasPrefix(value, []byte("[")) {
		return t.comparableList(value)
	}
	var text string
	isText := bytes.HasPrefix(value, []byte(`"`))
	if isText && (t == Timestamp || t == Binary) {
		if err := json.Unmarshal(value, &text); err != nil {
			return nil, err
		}
	}
	fits := false
	switch t {
	case Text, Keyword, HTML:
		fits = isText
	case Integer:
		fits = isWholeNumber(value)
	case Decimal:
		fits = numberParts.Match(value)
	case Boolean:
		fits = string(value) == "true" || string(value) == "false"
	case Binary:
		_, err := base64.StdEncoding.DecodeString(text)
		fits = isText && err == nil && !strings.ContainsAny(text, "\r\n")
	case Timestamp:
		if instant, ok := parseTimestamp(text, value); ok {
			return strconv.AppendQuote(nil, instant.UTC().Format(time.RFC3339Nano)), nil
		}
	case JSON:
	}
	if !fits {
		return nil, fmt.Errorf("%.60s does not fit the type %s", value, t)
	}
	return value, nil
}

// comparableList makes one pass, since recursion would copy a value once for each list around it.
func (t Type) comparableList(value json.RawMessage) (json.RawMessage, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	form := make([]byte, 0, len(value))
	for len(form) == 0 || decoder.StackDepth() > 0 {
		kind := decoder.PeekKind()
		if kind != ']' && len(form) > 0 && form[len(form)-1] != '[' {
			form = append(form, ',')
		}
		if kind == '[' || kind == ']' {
			if _, err := decoder.ReadToken(); err != nil {
				return nil, err
			}
			form = append(form, byte(kind))
			continue
		}
		element, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		elementForm, err := t.Comparable(json.RawMessage(element))
		if err != nil {
			return nil, err
		}
		form = append(form, elementForm...)
	}
	return form, nil
}

// The exponent is short, so that a number's value can be worked out in little memory.
var numberParts = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,4})?$`)

func numberValue(value []byte) (*big.Rat, bool) {
	const longest = 1000 // Working out a number takes more than linear time, and no field holds such a one.
	if len(value) > longest || !numberParts.Match(value) {
		return nil, false
	}
	return new(big.Rat).SetString(string(value))
}

func isWholeNumber(value []byte) bool {
	number, ok := numberValue(value)
	return ok && number.IsInt()
}

var timestampLayouts = func() []string {
	layouts := []string{"2006-01-02", "2006-01", "2006"}
	for _, clock := range []string{"15:04:05", "15:04", "15"} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
			layouts = append(layouts, "2006-01-02T"+clock+zone)
		}
	}
	return layouts
}()

// Go's parser would drop a tenth digit of a second in silence.
var finerThanNanoseconds = regexp.MustCompile(`[.,]\d{10}`)

// parseTimestamp reads what the servers' default date format takes: text, or else a number.
func parseTimestamp(text string, value []byte) (time.Time, bool) {
	if text != "" {
		for _, layout := range timestampLayouts {
			if instant, err := time.Parse(layout, text); err == nil {
				return instant, !finerThanNanoseconds.MatchString(text)
			}
		}
		value = []byte(text)
	}
	milliseconds, ok := numberValue(value)
	if !ok {
		return time.Time{}, false
	}
	nanoseconds := milliseconds.Mul(milliseconds, big.NewRat(1e6, 1))
	seconds, fraction := new(big.Int).DivMod(nanoseconds.Num(), big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), fraction.Int64()), nanoseconds.IsInt() && seconds.BitLen() < 53
}
