// Package hits scans the documents in search and multi-get replies without copying or re-encoding
// their sources, and fetches documents by id.
package hits

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/value/jsonscan"
)

// Doc is one hit, or one entry of a multi-get reply. Its byte slices point into the reply. Its
// strings do not, so keeping an id does not keep the reply.
type Doc struct {
	Index, ID, Routing string
	// Type is sent before Elasticsearch 8.
	Type string
	// Source is nil when the server sent none.
	Source json.RawMessage
	// SeqNo is negative, and PrimaryTerm zero, where there are no sequence numbers.
	SeqNo, PrimaryTerm int64
	// Sort, Fields and Highlight are those members of a hit, or nil.
	Sort, Fields, Highlight json.RawMessage
}

// NoSource is the error for a document that came without the source that was asked for.
func NoSource(doc Doc) error {
	return fmt.Errorf("%w: index %q gave no _source for document %q: it is disabled in the mapping", eserr.ErrInvalid, doc.Index, doc.ID)
}

// entry is a Doc with what only a multi-get says of it.
type entry struct {
	Doc
	found, answered bool
	failure         json.RawMessage
}

type scanner struct {
	jsonscan.Cursor

	// text holds all ids of a reply, so that they cost a few allocations together.
	text    strings.Builder
	current entry
}

// errUnreadable marks a stored source that breaks every reply it is in.
var errUnreadable = errors.New("a stored source is not JSON")

// scan walks the members of a reply. The servers store a comment or a byte order mark in a source
// and send it back as it is, so a reply that fails is tried again with those blanked.
func scan(operation string, body []byte, start func(), member func(s *scanner, key []byte) error) error {
	last, err := scanOnce(body, start, member)
	if err == nil {
		return nil
	}
	if last.ID != "" && blankComments(body) {
		if last, err = scanOnce(body, start, member); err == nil {
			return nil
		}
		return fmt.Errorf("%s: %w: %w: document %q of index %q has a comment that hides the rest of the reply; store it again without",
			operation, eserr.ErrInvalid, errUnreadable, last.ID, last.Index)
	}
	if last.ID != "" {
		err = fmt.Errorf("in or after document %q of index %q: %w", last.ID, last.Index, err)
	}
	return wire.Malformed(operation, err)
}

func scanOnce(body []byte, start func(), member func(s *scanner, key []byte) error) (Doc, error) {
	s := &scanner{Cursor: jsonscan.NewCursor(body)}
	start()
	err := s.Object(func(key []byte) error { return member(s, key) })
	if err == nil {
		err = s.End()
	}
	return s.current.Doc, err
}

// document scans one object into s.current.
func (s *scanner) document() error {
	e := &s.current
	index, mappingType := e.Index, e.Type
	*e = entry{Doc: Doc{SeqNo: -1}}
	err := s.Object(func(key []byte) (err error) {
		switch string(key) {
		case "_index":
			e.Index, err = s.string(index)
		case "_type":
			if !s.Null() {
				e.Type, err = s.string(mappingType)
			}
		case "_id":
			e.ID, err = s.string("")
		case "_routing":
			e.Routing, err = s.string("")
		case "_source":
			if e.Source, err = s.Raw(); err == nil && e.Source[0] != '{' {
				err = errors.New("_source is not an object")
			}
		case "_seq_no":
			e.SeqNo, err = s.Int64()
		case "_primary_term":
			e.PrimaryTerm, err = s.Int64()
		case "sort":
			e.Sort, err = s.Raw()
		case "fields":
			e.Fields, err = s.Raw()
		case "highlight":
			e.Highlight, err = s.Raw()
		case "found":
			e.answered = true
			e.found, err = s.Bool()
		case "error":
			e.failure, err = s.Raw()
		default:
			err = s.Skip()
		}
		return err
	})
	if err == nil && (e.Index == "" || e.ID == "") {
		return errors.New("a document lacks its _index or _id")
	}
	return err
}

// string reads a string, sharing the likely one if they are equal.
func (s *scanner) string(likely string) (string, error) {
	text, err := s.Text()
	if err != nil {
		return "", err
	}
	if string(text) == likely {
		return likely, nil
	}
	start := s.text.Len()
	s.text.Write(text)
	return s.text.String()[start:], nil
}

// blankComments overwrites comments and byte order marks outside strings with spaces, and reports
// whether there were any.
func blankComments(body []byte) (found bool) {
	through := func(rest []byte, end string) int {
		if at := bytes.Index(rest[2:], []byte(end)); at >= 0 {
			return 2 + at + len(end)
		}
		return len(rest)
	}
	for at := 0; at < len(body); at++ {
		rest, length := body[at:], 0
		switch {
		case rest[0] == '"':
			for at++; at < len(body) && body[at] != '"'; at++ {
				if body[at] == '\\' {
					at++
				}
			}
		case bytes.HasPrefix(rest, []byte("/*")):
			length = through(rest, "*/")
		case bytes.HasPrefix(rest, []byte("//")):
			if length = bytes.IndexAny(rest, "\r\n"); length < 0 {
				length = len(rest)
			}
		case bytes.HasPrefix(rest, []byte("\uFEFF")):
			length = len("\uFEFF")
		}
		for i := range length {
			rest[i], found = ' ', true
		}
	}
	return found
}
