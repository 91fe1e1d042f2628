package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
)

// A side's history is broken when it may have lost what the ledger says it had. Each record that this
// can concern is then rewound on that side, until a run finds it as agreed or settles it.
//
// A replaced index shows in each record's place. Any other break is found by the plan, and its evidence
// does not outlast the run, so a writing run first notes it in the records.

// Breaks is what a plan found of broken histories, and has not noted in the records.
type Breaks struct {
	Thread bool `json:",omitzero"`
	// Links says that the relations index was replaced or rolled back.
	Links bool `json:",omitzero"`
	// Intact gives, for each concrete index that lost writes, a sequence number up to which it lost none.
	Intact map[string]int64 `json:",omitzero"`
}

// rewinds gives the sides on which a record is rewound, the earlier breaks included.
func (b Breaks) rewinds(record state.Record) decide.Sides {
	if record.Base == nil {
		return 0
	}
	sides := record.Base.Rewound
	if b.Thread {
		sides |= decide.ThreadSide
	}
	token := record.DocumentToken
	if intact, lost := b.Intact[record.Place.Index]; lost && (token == state.Token{} || token.SeqNo > intact) {
		sides |= decide.IndexSide
	}
	return sides
}

func (b Breaks) rewindsLink(record state.LinkRecord) decide.Sides {
	sides := record.Rewound
	if b.Thread {
		sides |= decide.ThreadSide
	}
	if b.Links {
		sides |= decide.IndexSide
	}
	return sides
}

// rewound is [Breaks.rewinds] with what the index shows of this one record. The document may be nil,
// and must be no older than the record.
func (w *worker) rewound(record state.Record, index *cluster.Index, document *cluster.Document) decide.Sides {
	if record.Base == nil || w.mirror() {
		return 0
	}
	sides := w.plan.Breaks.rewinds(record)
	if index.Replaced(record.Place) || document != nil && wentBack(record, *document) {
		sides |= decide.IndexSide
	}
	return sides
}

// wentBack reports whether a document cannot have come from the version that its record has.
func wentBack(record state.Record, document cluster.Document) bool {
	was, now := record.DocumentToken, document.Token
	return record.Place == document.Place && was != state.Token{} && now != state.Token{} && now != was && now.SeqNo <= was.SeqNo
}

func (w *worker) warnOfDispute(ctx context.Context, index string, sides decide.Sides) {
	if sides&decide.IndexSide != 0 {
		w.warn(ctx, "the index %q was replaced, restored or rolled back, so its differences are not taken for edits or deletes: "+
			"a hard refresh settles them for the thread, and a publish with Overwrite (--overwrite) for the index", index)
	}
	if sides&decide.ThreadSide != 0 {
		w.warn(ctx, "the thread was replaced or restored without its ledger, so its differences are not taken for edits or deletes: "+
			"a publish with Overwrite (--overwrite) settles them for the indices, and a hard refresh for the thread")
	}
}

// findBreaks fills in the plan's breaks, and says why the checkpoint does not serve if it finds a reason.
func (w *worker) findBreaks(ctx context.Context, tallies state.Tallies) (reason string, err error) {
	breaks := Breaks{}
	if breaks.Thread, err = w.threadBroke(ctx); err != nil {
		return "", err
	}
	if breaks.Thread {
		reason = "the thread's change feed does not continue the one that the ledger knows"
	}
	for _, plan := range w.plan.everyIndex() {
		index, err := w.cluster.Index(ctx, plan.Name)
		if err != nil {
			return "", err
		}
		found, err := w.checkHistory(ctx, index, *plan, w.last.Checkpoint.Value, tallies)
		if err != nil {
			return "", err
		}
		if found.wentBack {
			reason = quoted(plan.Name, "it has lost writes")
		}
		if plan == w.plan.Relations {
			breaks.Links = len(found.intact) > 0 || lostGeneration(index, tallies)
		} else if len(found.intact) > 0 {
			maps.Copy(found.intact, breaks.Intact)
			breaks.Intact = found.intact
		}
	}
	if !w.mirror() {
		w.plan.Breaks = breaks
	}
	return reason, nil
}

// lostGeneration reports whether the ledger has documents in an index that the name no longer stands for.
func lostGeneration(index *cluster.Index, tallies state.Tallies) bool {
	for tally := range tallies {
		if tally.Kind == state.Documents && tally.Index == index.Name && !index.Has(tally.Generation) {
			return true
		}
	}
	return false
}

func (w *worker) threadBroke(ctx context.Context) (bool, error) {
	if w.Feed == nil {
		return false, nil
	}
	for _, cursor := range distinct(w.last.Cursors()) {
		if page, err := w.changes(ctx, cursor, 1); err != nil || page.Expired && !page.Trimmed {
			return err == nil, err
		}
	}
	return false, nil
}

// witness has tx store the feed's present position.
func (w *worker) witness(ctx context.Context, tx *state.Tx) error {
	if w.Feed == nil {
		return nil
	}
	present, err := w.changes(ctx, "", 1)
	if err == nil {
		w.writer.Witness.Set(tx, present.Cursor)
	}
	return err
}

// noteBreaks moves the plan's breaks into the records.
func (w *worker) noteBreaks(ctx context.Context, tallies state.Tallies) error {
	breaks := w.plan.Breaks
	w.plan.Breaks = Breaks{}
	for _, name := range slices.Sorted(maps.Keys(tallies.ByIndex(state.Bases))) {
		if !breaks.Thread && len(breaks.Intact) == 0 {
			break
		}
		err := w.scanRecords(ctx, name, func(rows []*state.Row) error {
			tx := w.store.Begin()
			for _, row := range only(rows, func(row *state.Row) bool { return breaks.rewinds(row.Record) != 0 }) {
				record := row.Rewind(breaks.rewinds(row.Record))
				record.Standing = state.Unsettled
				row.Set(tx, record)
			}
			return w.writer.Commit(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
	if !breaks.Thread && !breaks.Links {
		return nil
	}
	return eachPage(ctx, w, w.store.ScanLinks, func(row state.LinkRow) string { return row.Cursor }, func(rows []state.LinkRow) error {
		tx := w.store.Begin()
		for _, row := range only(rows, func(row state.LinkRow) bool { return row.Value.HasBase }) {
			record := row.Value
			record.Rewound, record.Standing = breaks.rewindsLink(record), state.Unsettled
			row.Set(tx, record)
		}
		return w.writer.Commit(ctx, tx)
	})
}
