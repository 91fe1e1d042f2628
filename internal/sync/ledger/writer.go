package ledger

import (
	"context"

	"github.com/esthread/esthread/mapping"
)

// Mark lists what a part is about to write. One entry stands for a whole batch, and goes in the commit
// that stores the batch's bases. If it survives, each of its records is marked.
type Mark struct {
	Documents []mapping.Locator `json:"documents,omitzero"`
	Links     []mapping.Link    `json:"links,omitzero"`
	// Targets has an entry for each of the documents whose write replaces a known version.
	Targets []Target `json:"targets,omitzero"`
}

// Target is the version of an item, or else of a document, that a write is conditional on.
type Target struct {
	// Document is a position in the mark.
	Document  int    `json:"document"`
	ItemID    string `json:"item,omitzero"`
	ItemToken string `json:"version,omitzero"`
	Place     Place  `json:"place,omitzero"`
	Token     Token  `json:"token,omitzero"`
}

// Writer commits the records of one part of a run, and keeps their tallies true.
type Writer struct {
	store   *Store
	tallies *Cell[Tallies]
	// Mark is the part's mark, and Witness its witness.
	Mark    *Cell[Mark]
	Witness *Witness
}

// Writer returns the writer of a part, after taking in any mark that the part left before.
func (s *Store) Writer(ctx context.Context, part string) (*Writer, error) {
	w := &Writer{store: s}
	var err error
	if w.tallies, err = loadCell[Tallies](ctx, s, keysTally+"part/"+keyPart(part)); err != nil {
		return nil, err
	}
	if w.Witness, err = loadCell[string](ctx, s, keysWitness+keyPart(part)); err != nil {
		return nil, err
	}
	if w.Mark, err = loadCell[Mark](ctx, s, keysMark+keyPart(part)); err != nil || !w.Mark.Exists() {
		return w, err
	}
	return w, w.TakeIn(ctx, w.Mark)
}

// Commit commits tx with its changes to the tallies.
func (w *Writer) Commit(ctx context.Context, tx *Tx) error {
	changes := Tallies{}
	if changes.add(tx.tallies); len(changes) > 0 {
		changes.add(w.tallies.Value)
		w.tallies.Set(tx, changes)
	}
	return tx.Commit(ctx)
}

// Marks returns the marks that have survived their parts.
func (s *Store) Marks(ctx context.Context) ([]*Cell[Mark], error) {
	return allCells[Mark](ctx, s, keysMark)
}

// TakeIn moves a surviving mark into its records. A waiting delete keeps its run, whose part may resume.
func (w *Writer) TakeIn(ctx context.Context, mark *Cell[Mark]) error {
	rows, err := w.store.Rows(ctx, mark.Value.Documents)
	if err != nil {
		return err
	}
	links, err := w.store.LinkRows(ctx, mark.Value.Links)
	if err != nil {
		return err
	}
	var unwritten map[mapping.Locator]bool
	if w.store.Unwritten != nil {
		if unwritten, err = w.store.Unwritten(ctx, mark.Value); err != nil {
			return err
		}
	}
	tx := w.store.Begin()
	for _, row := range rows {
		record := row.Record
		if record.Marked, record.Standing = record.Marked || !unwritten[row.Locator], Unsettled; !record.Doomed {
			record.Run = ""
		}
		row.Set(tx, record)
	}
	for _, row := range links {
		record := row.Value
		if record.Marked, record.Standing = true, Unsettled; !record.Doomed {
			record.Run = ""
		}
		row.Set(tx, record)
	}
	mark.Delete(tx)
	return w.Commit(ctx, tx)
}
