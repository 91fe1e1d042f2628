package ledger

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Role says what a document is to the channel.
type Role byte

// The roles. Their numbers are stored.
const (
	// Unidentified is a document that has been seen, and not yet looked at.
	Unidentified Role = iota
	Native
	// Copy is a document made from an item. In a mirror, every document is one.
	Copy
	// Foreign is someone else's document. It is recorded only so that deletes can be found by counting.
	Foreign
	// Entry is an entry of the relations index.
	Entry
)

// Standing says whether a record needs another look.
type Standing byte

// The standings. Their numbers are stored.
const (
	// Unsettled records are revisited by every run.
	Unsettled Standing = iota
	InSync
	// Ignored records are none of the channel's business until they or its settings change.
	Ignored
)

// Place is where a document is stored.
type Place struct {
	// Index is the concrete index.
	Index string
	// Generation tells this index from an earlier or later one of the same name. Zero is unknown.
	Generation digest.Sum
	Routing    string
}

// Token is a document's version within its place. Zero is none.
type Token struct{ SeqNo, Term int64 }

// IsZero reports whether there is no version.
func (t Token) IsZero() bool { return t == Token{} }

// Agreed is the digest of one property as last agreed, under a digest of its name and declaration.
type Agreed struct{ Key, Value digest.Sum }

// Base is what the two sides last agreed on.
type Base struct {
	// Declaration is a digest of the shape that was in force.
	Declaration digest.Sum
	// Properties is sorted by key, and leaves out what neither side had.
	Properties []Agreed
	// DocumentRest and ItemRest are digests of what each side then held outside the shape, or zero.
	DocumentRest, ItemRest digest.Sum
	// Rewound holds the sides whose history has broken since.
	Rewound decide.Sides
}

// Record is all that the channel knows of one document's identity.
type Record struct {
	Locator  mapping.Locator
	Role     Role
	Standing Standing
	// ItemID is set for a copy. That of a native document follows from its locator.
	ItemID string
	Shape  string
	Own    bool
	// Name is a digest of the item's name and owner, which relation entries repeat.
	Name digest.Sum
	// Present says that the document was at Place when last seen.
	Present bool
	Place   Place
	// Twins are further places where the same identity was seen.
	Twins []Place
	Base  *Base
	// ItemToken is held only while both sides equal the base, and DocumentToken while the document does,
	// or is what the server made of the channel's own write.
	DocumentToken Token
	ItemToken     string
	Marked        bool
	// Doomed says that Run has a delete waiting for the mass-delete guard.
	Doomed bool
	// Run is the last run that dealt with the record, so that it does not do so twice.
	Run string
	// Link is what a relation entry names.
	Link mapping.Link
}

// heldRun is the name of no run.
const heldRun = "held"

// Hold notes that a follower has refused the record's delete.
func (r Record) Hold() Record {
	r.Doomed, r.Run = true, heldRun
	return r
}

// Held reports whether that still stands.
func (r Record) Held() bool { return r.Doomed && r.Run == heldRun }

// Places lists where the document was last seen.
func (r Record) Places() []Place {
	if !r.Present {
		return nil
	}
	return append([]Place{r.Place}, r.Twins...)
}

// Sight notes a place where a scan saw the document, and that it needs a look.
func (r Record) Sight(place Place) Record {
	switch {
	case !r.Present:
		r.Present, r.Place = true, place
	case !slices.Contains(r.Places(), place):
		r.Twins = append(slices.Clone(r.Twins), place)
	}
	r.Standing, r.DocumentToken = Unsettled, Token{}
	if !r.Doomed {
		r.Run = "" // No run has dealt with this version.
	}
	return r
}

// Rewind sets the sides on which the record's base, if it has one, is in doubt.
func (r Record) Rewind(sides decide.Sides) Record {
	if r.Base != nil && r.Base.Rewound != sides {
		r.Base = new(*r.Base)
		r.Base.Rewound = sides
	}
	return r
}

// Row is a record as it was last read or committed. If it does not exist, only its locator is set.
type Row struct {
	Record
	// Key is the cursor for a scan that continues after this row.
	Key  string
	name string
	raw  []byte
}

// Exists reports whether the ledger has the record.
func (r *Row) Exists() bool { return r.raw != nil }

// Order sorts the records of any index as a scan does.
func (r *Row) Order() string { return r.name[strings.IndexByte(r.name, '/'):] }

// Holds reports whether the ledger has exactly this record.
func (r *Row) Holds(record Record) bool {
	return r.Exists() && bytes.Equal(r.raw, encodeRecord(record))
}

func recordName(document mapping.Locator) string {
	return keyPart(document.Index) + "/" + keyPart(document.ID)
}

// Rows returns one row for each document. A document that is named twice gets the same row twice.
func (s *Store) Rows(ctx context.Context, documents []mapping.Locator) ([]*Row, error) {
	rows, unique := make([]*Row, len(documents)), make([]*Row, 0, len(documents))
	known := make(map[mapping.Locator]*Row, len(documents))
	for i, document := range documents {
		rows[i] = known[document]
		if rows[i] == nil {
			rows[i] = &Row{Record: Record{Locator: document}, name: recordName(document)}
			unique, known[document] = append(unique, rows[i]), rows[i]
		}
	}
	if err := s.fill(ctx, unique); err != nil {
		return nil, err
	}
	return rows, nil
}

func (s *Store) fill(ctx context.Context, rows []*Row) error {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = s.prefix + keysRecord + row.name
	}
	values, err := s.load(ctx, keys)
	for i := 0; err == nil && i < len(rows); i++ {
		err = rows[i].decode(keys[i], values[i])
	}
	return err
}

func (r *Row) decode(key string, raw []byte) error {
	r.raw = raw
	if raw == nil {
		return nil
	}
	data, err := payload(key, raw)
	if err != nil {
		return err
	}
	r.Record, err = decodeRecord(data)
	if err != nil {
		return damaged(key, err)
	}
	return nil
}

// ScanRows returns a page of an index's records.
func (s *Store) ScanRows(ctx context.Context, index string, page Page) ([]*Row, error) {
	entries, err := s.scan(ctx, keysRecord+keyPart(index)+"/", page)
	rows := make([]*Row, len(entries))
	for i := 0; err == nil && i < len(rows); i++ {
		key := entries[i].Key
		rows[i] = &Row{Key: key, name: strings.TrimPrefix(key, s.prefix+keysRecord)}
		err = rows[i].decode(key, entries[i].Value)
	}
	return rows, err
}

// AllRows gives all of an index's records, a page at a time.
func (s *Store) AllRows(ctx context.Context, index string, size int) iter.Seq2[[]*Row, error] {
	return func(yield func([]*Row, error) bool) {
		for page := (Page{Limit: size}); ; {
			rows, err := s.ScanRows(ctx, index, page)
			if !yield(rows, err) || err != nil || len(rows) < size {
				return
			}
			page.After = rows[len(rows)-1].Key
		}
	}
}

// ScanUnsettled returns a page of an index's unsettled records.
func (s *Store) ScanUnsettled(ctx context.Context, index string, page Page) ([]*Row, error) {
	entries, err := s.scan(ctx, keysUnsettled+keyPart(index)+"/", page)
	if err != nil {
		return nil, err
	}
	rows := make([]*Row, len(entries))
	for i, entry := range entries {
		rows[i] = &Row{Key: entry.Key, name: strings.TrimPrefix(entry.Key, s.prefix+keysUnsettled)}
	}
	return rows, s.fill(ctx, rows)
}

// Set stores a record when tx commits.
func (r *Row) Set(tx *Tx, record Record) { r.replace(tx, record, encodeRecord(record)) }

// Delete removes the record when tx commits.
func (r *Row) Delete(tx *Tx) { r.replace(tx, Record{Locator: r.Locator}, nil) }

func (r *Row) replace(tx *Tx, record Record, raw []byte) {
	prefix := tx.store.prefix
	tx.swap(prefix+keysRecord+r.name, r.raw, raw)
	tx.flag(prefix+keysUnsettled+r.name, r.Exists() && r.Standing == Unsettled, raw != nil && record.Standing == Unsettled)
	if r.Exists() {
		tx.tallies.count(r.Record, -1)
	}
	if raw != nil {
		tx.tallies.count(record, 1)
	}
	tx.committed = append(tx.committed, func() { r.Record, r.raw = record, raw })
}
