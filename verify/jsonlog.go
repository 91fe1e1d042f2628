package verify

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// logFormat is the version of a line of the JSON log.
const logFormat = 1

// JSONLog is a [Log] with one line of JSON for each [Entry], whose key "format" gives the line's
// version. Values keep their spelling. One that is not valid JSON is written as {"$invalid": TEXT}
// or, if it is not UTF-8 either, as {"$invalidBase64": TEXT}.
type JSONLog struct{ file *logFile }

// NewJSONLog returns a log that needs no closing. If the writer has the method Flush or Sync, Write
// calls it before returning.
func NewJSONLog(to io.Writer) *JSONLog { return &JSONLog{file: newLogFile(to)} }

// Write implements [Log]. It writes even when the context has ended, to record how a run stopped.
func (l *JSONLog) Write(_ context.Context, entries []Entry) error {
	type line struct {
		Format int `json:"format"`
		Entry
	}
	return l.file.save(func() error {
		encoder := json.NewEncoder(l.file)
		encoder.SetEscapeHTML(false)
		for _, entry := range entries {
			if err := encoder.Encode(line{logFormat, encodable(entry)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// encodable returns a copy of an entry in which every value is valid JSON.
func encodable(entry Entry) Entry {
	entry.Document = validJSON(entry.Document)
	if entry.Item != nil {
		entry.Item = new(*entry.Item)
		entry.Item.Properties = validJSON(entry.Item.Properties)
	}
	entry.Differences = slices.Clone(entry.Differences)
	for i := range entry.Differences {
		difference := &entry.Differences[i]
		difference.Index, difference.Thread = validJSON(difference.Index), validJSON(difference.Thread)
	}
	return entry
}

func validJSON(value json.RawMessage) json.RawMessage {
	switch {
	case len(value) == 0:
		return nil
	case !utf8.Valid(value):
		return fmt.Appendf(nil, `{"$invalidBase64":%q}`, base64.StdEncoding.EncodeToString(value))
	case !json.Valid(value):
		text, _ := json.Marshal(string(value)) //nolint:errchkjson // A string always encodes.
		return fmt.Appendf(nil, `{"$invalid":%s}`, text)
	}
	return value
}
