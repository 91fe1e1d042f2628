package ledger

import (
	"cmp"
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

// Writer returns the writer of a part. A mark that the part left before has still to be taken in.
func (s *Store) Writer(ctx context.Context, part string) (*Writer, error) {
	if s.readOnly {
		return &Writer{store: s, tallies: &Cell[Tallies]{}, Mark: &Cell[Mark]{}, Witness: &Witness{}}, nil
	}
	name := keyPart(part)
	keys := []string{s.prefix + keysTally + "part/" + name, s.prefix + keysWitness + name, s.prefix + keysMark + name}
	values, err := s.load(ctx, keys)
	if err != nil {
		return nil, err
	}
	w, errs := &Writer{store: s}, [3]error{}
	w.tallies, errs[0] = decodeCell[Tallies](keys[0], values[0])
	w.Witness, errs[1] = decodeCell[string](keys[1], values[1])
	w.Mark, errs[2] = decodeCell[Mark](keys[2], values[2])
	return w, cmp.Or(errs[:]...)
}

// Commit commits tx with its changes to the tallies.
func (w *Writer) Commit(ctx context.Context, tx *Tx) error {
	changes := Tallies{}
	changes.add(tx.tallies)
	if len(changes) > 0 {
		changes.add(w.tallies.Value)
		w.tallies.Set(tx, changes)
	}
	return tx.Commit(ctx)
}

// Marks returns the marks that have survived their parts.
func (s *Store) Marks(ctx context.Context) ([]*Cell[Mark], error) {
	return allCells[Mark](ctx, s, keysMark)
}

// Unwritten gives the documents of a surviving mark whose write is known not to have landed.
type Unwritten func(context.Context, Mark) (map[mapping.Locator]bool, error)

// TakeIn moves a surviving mark into its records. A waiting delete keeps its run, whose part may resume.
func (w *Writer) TakeIn(ctx context.Context, mark *Cell[Mark], findUnwritten Unwritten) error {
	rows, err := w.store.Rows(ctx, mark.Value.Documents)
	if err != nil {
		return err
	}
	links, err := w.store.LinkRows(ctx, mark.Value.Links)
	if err != nil {
		return err
	}
	unwritten, err := findUnwritten(ctx, mark.Value)
	if err != nil {
		return err
	}
	tx := w.store.Begin()
	for _, row := range rows {
		record := row.Record
		record.Marked, record.Standing = record.Marked || !unwritten[row.Locator], Unsettled
		if !record.Doomed {
			record.Run = ""
		}
		row.Set(tx, record)
	}
	for _, row := range links {
		record := row.Value
		record.Marked, record.Standing = true, Unsettled
		if !record.Doomed {
			record.Run = ""
		}
		row.Set(tx, record)
	}
	mark.Delete(tx)
	return w.Commit(ctx, tx)
}
