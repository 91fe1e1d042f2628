package ledger

import (
	"context"
	"strings"

	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

// LinkRecord is all that the channel knows of one link. Each of its entries has a [Record] as well.
type LinkRecord struct {
	Link mapping.Link `json:"link"`
	// Entries are the ids of the entries that last named the link.
	Entries  []string `json:"entries,omitzero"`
	HasBase  bool     `json:"base,omitzero"`
	Standing Standing `json:"standing,omitzero"`
	Marked   bool     `json:"marked,omitzero"`
	Doomed   bool     `json:"doomed,omitzero"`
	Run      string   `json:"run,omitzero"`
	// Rewound is as in [Base].
	Rewound decide.Sides `json:"rewound,omitzero"`
}

// LinkRow is a link's record as it was last read or committed. If it does not exist, only its link is set.
type LinkRow struct {
	*Cell[LinkRecord]
	// Cursor is for a scan that continues after this row.
	Cursor string
}

// LinkRows returns one row for each link.
func (s *Store) LinkRows(ctx context.Context, links []mapping.Link) ([]LinkRow, error) {
	keys := make([]string, len(links))
	for i, link := range links {
		keys[i] = s.prefix + keysLink + hashed(link.Source, link.Name, link.Target)
	}
	cells, err := loadCells[LinkRecord](ctx, s, keys)
	rows := make([]LinkRow, len(cells))
	for i, cell := range cells {
		cell.Value.Link = links[i]
		rows[i] = LinkRow{Cell: cell}
	}
	return rows, err
}

// ScanLinks returns a page of the links' records.
func (s *Store) ScanLinks(ctx context.Context, page Page) ([]LinkRow, error) {
	cells, err := scanCells[LinkRecord](ctx, s, keysLink, page)
	rows := make([]LinkRow, len(cells))
	for i, cell := range cells {
		rows[i] = LinkRow{Cell: cell, Cursor: cell.Key}
	}
	return rows, err
}

// ScanUnsettledLinks returns a page of the unsettled links' records.
func (s *Store) ScanUnsettledLinks(ctx context.Context, page Page) ([]LinkRow, error) {
	entries, err := s.scan(ctx, keysUnsettledLink, page)
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = s.prefix + keysLink + strings.TrimPrefix(entry.Key, s.prefix+keysUnsettledLink)
	}
	cells, err := loadCells[LinkRecord](ctx, s, keys)
	rows := make([]LinkRow, len(cells))
	for i, cell := range cells {
		rows[i] = LinkRow{Cell: cell, Cursor: entries[i].Key}
	}
	return rows, err
}

// Set stores a record when tx commits.
func (r LinkRow) Set(tx *Tx, record LinkRecord) {
	r.account(tx, record, true)
	r.Cell.Set(tx, record)
}

// Delete removes the record when tx commits.
func (r LinkRow) Delete(tx *Tx) {
	link := r.Value.Link
	r.account(tx, LinkRecord{}, false)
	r.replace(tx, LinkRecord{Link: link}, nil)
}

func (r LinkRow) account(tx *Tx, record LinkRecord, exists bool) {
	prefix := tx.store.prefix
	tx.flag(prefix+keysUnsettledLink+strings.TrimPrefix(r.Key, prefix+keysLink),
		r.Exists() && r.Value.Standing == Unsettled, exists && record.Standing == Unsettled)
	tx.tallies.countLink(r.Value, -1)
	tx.tallies.countLink(record, 1)
}

func (t Tallies) countLink(record LinkRecord, sign int64) {
	if record.HasBase {
		t[Tally{Kind: LinkBases}] += sign
	}
	if record.Standing == InSync {
		t[Tally{Kind: SettledLinks}] += sign
	}
}
