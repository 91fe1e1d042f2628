package engine

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/entries/control"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/digest"
)

// sameVersion reports whether a document is the very one that a record has a token for.
func sameVersion(record state.Record, document cluster.Document) bool {
	return record.Present && record.Place == document.Place && document.Place.Generation != 0 &&
		record.DocumentToken == document.Token && document.Token != state.Token{}
}

// removed reports whether nothing is left of the record, once its decision has been carried out.
func (p *pair) removed() bool {
	if p.err == nil && p.role == state.Foreign {
		return p.document() == nil
	}
	return p.err == nil && p.decision.Action == decide.Forget || p.decision.Action.Deletes() && p.fate == cluster.Applied
}

func (p *pair) documentAfter() *cluster.Document {
	if p.decision.Action.WritesDocument() && p.fate == cluster.Applied {
		return &p.stored
	}
	return p.document()
}

// commit stores what has become of a batch, and lifts its mark.
func (w *worker) commit(ctx context.Context, pairs []*pair) error {
	tx := w.store.Begin()
	var (
		changedEnds []string
		unclaimed   []*pair
	)
	for _, p := range pairs {
		record := w.recordOf(p)
		switch {
		case p.removed() && w.controlled(p) && p.control.found():
			// The record stays, without a base, until the entry has gone too.
			record = state.Record{Locator: p.locator(), Role: state.Copy, ItemID: p.itemID, Shape: p.shape.name, Run: w.plan.Run}
			p.row.Set(tx, record)
			unclaimed = append(unclaimed, p)
		case p.removed():
			record = state.Record{}
			p.row.Delete(tx)
		default:
			p.row.Set(tx, w.stamped(p.row, record))
		}
		if was := p.row.Record; was.Present && (!record.Present || was.Name != 0 && was.Name != record.Name) {
			changedEnds = append(changedEnds, p.locator().ID)
		}
		if record.Standing == state.InSync {
			w.result.Settled++
		}
	}
	if err := w.unsettleEntriesOf(ctx, changedEnds); err != nil {
		return err
	}
	w.writer.Mark.Delete(tx)
	if err := w.commitBatch(ctx, tx); err != nil {
		return err
	}
	return w.unclaim(ctx, unclaimed)
}

func (w *worker) unclaim(ctx context.Context, pairs []*pair) error {
	err := w.writeControl(ctx, pairs, func(*pair) *control.Entry { return nil }, func(p *pair, err error) { p.unsure = err })
	if err != nil {
		return err
	}
	tx := w.store.Begin()
	for _, p := range pairs {
		if !p.control.found() {
			p.row.Delete(tx)
		}
	}
	return w.writer.Commit(ctx, tx)
}

// stamped adds the run's name to a record, unless that would be the only reason to write it.
func (w *worker) stamped(row *state.Row, record state.Record) state.Record {
	if record.Standing == state.Unsettled || !row.Holds(record) {
		record.Run = w.plan.Run
	}
	return record
}

// recordOf is a pair's record after its batch.
func (w *worker) recordOf(p *pair) state.Record {
	record := p.whereabouts().Rewind(p.rewound)
	record.Role, record.ItemID, record.Doomed = p.role, "", p.doomed
	// A mirror's record keeps the shape that its document was last mirrored under.
	if !w.mirror() || p.item() != nil || p.row.Base == nil {
		record.Shape = p.shape.name
	}
	if p.role == state.Copy {
		record.ItemID = p.itemID
	}
	if p.lookup.Status == thread.Found {
		record.Name = digest.Bytes(fmt.Appendf(nil, "%q%q", p.lookup.Item.Name, p.lookup.Item.Owner))
	}
	if p.lookup.Status != 0 {
		record.Own = p.own
	}
	record.Standing, record.DocumentToken, record.ItemToken = state.Unsettled, state.Token{}, ""
	if !p.aside && p.asWritten() && (p.hidden || p.index.Rewrites() || !p.index.Partial()) {
		record.DocumentToken = p.row.DocumentToken
	}

	switch action := p.decision.Action; {
	case p.fate == cluster.Lost:
		record.Marked = true
	case p.err != nil || p.doomed || p.fate == cluster.Raced:
	case p.aside:
		record.Standing = state.Aside
	case p.decision.ForgetBase:
		record.Base = nil
	case p.untouched:
		p.settleInto(&record)
	case p.decision.Verdicts != nil || action == decide.CreateItem || action == decide.CreateDocument:
		w.rebase(p, &record)
	}
	return record
}

// rebase gives a record the base that its decision leads to.
func (w *worker) rebase(p *pair, record *state.Record) {
	action := p.decision.Action
	base, agreed := p.shape.baseAfter(p.sides, p.facts.Properties, p.decision)
	p.noteRounding(base)
	if record.Base = base; action != decide.CreateDocument {
		base.Rewound = p.rewound &^ p.decision.Restored
	}
	// A value that the thread altered would pass for an edit, and overwrite the original in silence.
	record.Marked = record.Marked && !agreed || p.altered
	repaired := (len(p.repairs) == 0 || action == decide.WriteItem) && p.misrouted() == nil
	rewritten := action.WritesDocument() && p.index.Rewrites()
	if rewritten && p.shape.declaration != 0 {
		base.DocumentRest = decide.Unknown // What a pipeline adds is no edit.
	}
	// The edit may be one that another copy has yet to get, which only a refresh brings about.
	awaitsRefresh := p.facts.ItemRestMoved && p.own && p.role == state.Copy && w.request.Operation == Publish
	if awaitsRefresh {
		base.ItemRest = p.row.Base.ItemRest
	}
	switch {
	case rewritten && !w.mirror(), action.WritesDocument() && p.index.Partial(), agreed && p.hidden:
		// A later run has to look at what the server made of the write, and to know it for ours.
		record.DocumentToken = p.documentAfter().Token
	case agreed && repaired && !awaitsRefresh:
		p.settleInto(record)
	case !p.index.Partial() && p.decision.LeavesDocumentAtBase(p.facts):
		record.DocumentToken = p.documentAfter().Token
	}
}

func (p *pair) settleInto(record *state.Record) {
	if p.unsure == nil && !p.hidden {
		record.Standing, record.DocumentToken, record.ItemToken = state.InSync, p.documentAfter().Token, p.lookup.Item.Version
	}
}

// whereabouts is the pair's record with the places where the document now is.
func (p *pair) whereabouts() state.Record {
	record := p.row.Record
	if p.unreadable {
		for _, place := range p.sighted {
			record = record.Sight(place)
		}
		return record
	}
	record.Present, record.Twins = false, nil
	if document := p.documentAfter(); document != nil {
		// A write may have brought it back into its alias.
		record.Present, record.Place = !p.hidden || document == &p.stored, document.Place
		for _, twin := range p.documents[min(1, len(p.documents)):] {
			record.Twins = append(record.Twins, twin.Place)
		}
	}
	return record
}
