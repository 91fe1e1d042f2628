package hits

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// ErrNoShard is the successful and empty reply for a shard that does not exist.
var ErrNoShard = fmt.Errorf("%w: no shard was searched", eserr.ErrIncomplete)

// Page is a search reply.
type Page struct {
	// ContextID is the id of the point in time or the scroll.
	ContextID string
	Shards    wire.Shards
	// Total is the exact number of matches, or -1 if the server did not count them all.
	Total int64
	Docs  []Doc
	// Aggregations is that member of the reply, or nil.
	Aggregations json.RawMessage
	// Bytes is the size of the reply.
	Bytes int
}

// ScanPage scans a search reply, and fails unless every shard gave a whole answer. The page's
// ContextID is set even then, so that it can be released. The documents reuse the room in docs.
func ScanPage(operation string, body []byte, docs []Doc) (Page, error) {
	var (
		page               Page
		listed, unfinished bool
	)
	start := func() { page = Page{Total: -1, Docs: docs[:0], Bytes: len(body)} }
	err := scan(operation, body, start, func(s *scanner, key []byte) (err error) {
		switch string(key) {
		case "pit_id", "_scroll_id":
			id, err := s.Text()
			page.ContextID = string(id)
			return err
		case "timed_out":
			unfinished, err = s.Bool()
			return err
		case "_shards":
			return decode(s, &page.Shards)
		case "aggregations":
			page.Aggregations, err = s.Raw()
			return err
		case "hits":
			listed, err = page.scanHits(s)
			return err
		}
		return s.Skip()
	})
	switch {
	case err != nil:
		return page, err
	case !listed:
		return page, wire.Malformed(operation, errors.New("it has no list of hits"))
	case unfinished:
		return page, fmt.Errorf("%s: %w: the search timed out", operation, eserr.ErrIncomplete)
	case page.Shards.Total == 0:
		return page, fmt.Errorf("%s: %w", operation, ErrNoShard)
	}
	return page, page.Shards.Check(operation)
}

func (p *Page) scanHits(s *scanner) (listed bool, err error) {
	err = s.Object(func(key []byte) error {
		switch string(key) {
		case "total":
			return p.scanTotal(s)
		case "hits":
			listed = true
			return s.Array(func() error {
				err := s.document()
				p.Docs = append(p.Docs, s.current.Doc)
				return err
			})
		}
		return s.Skip()
	})
	return listed, err
}

func (p *Page) scanTotal(s *scanner) error {
	text, err := s.Raw()
	if err != nil {
		return err
	}
	if text[0] != '{' {
		return json.Unmarshal(text, &p.Total) // Before version 7 it is a bare number.
	}
	var total struct {
		Value    int64  `json:"value"`
		Relation string `json:"relation"`
	}
	err = json.Unmarshal(text, &total)
	if total.Relation == "eq" {
		p.Total = total.Value
	}
	return err
}

func decode[T any](s *scanner, into *T) error {
	value, err := s.Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(value, into)
}
