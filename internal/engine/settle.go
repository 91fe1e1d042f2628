package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/verify"
)

// mostRaces is how often a record is decided again before it counts as failed.
const mostRaces = 5

var errKeptChanging = errors.New("it kept changing while it was being written")

// settle deals with a batch of records: it loads both sides, decides, acts, and does so again for
// those that lost a race. It returns the items that were denied a document.
func (w *worker) settle(ctx context.Context, pairs []*pair) (denied []verify.Entry, err error) {
	for len(pairs) > 0 {
		now, later := oneOfEach(pairs, func(p *pair) (*state.Row, bool) { return p.row, true })
		if err := w.loadAndJudge(ctx, now); err != nil {
			return nil, err
		}
		if err := w.routeChildren(ctx, now); err != nil {
			return nil, err
		}
		now = slices.DeleteFunc(now, func(p *pair) bool {
			if p.denied != nil {
				denied = append(denied, verify.Entry{
					Outcome: verify.Failed, ItemID: cmp.Or(p.claim.itemID, p.row.ItemID), Locator: p.locator(), Reason: p.denied.Error(),
				})
			}
			// The document is met in its own right elsewhere in the run.
			return p.denied != nil && p.claim.itemID != ""
		})
		// A change is conditional on the version that was read, so two copies of one item take turns.
		now, waiting := oneOfEach(now, func(p *pair) (string, bool) { return p.itemID, p.err == nil && p.decision.Action.WritesItem() })
		again, err := w.act(ctx, now)
		if err != nil {
			return nil, err
		}
		pairs = slices.Concat(later, waiting, again)
		for i, p := range pairs {
			pairs[i] = p.afresh()
		}
	}
	return denied, nil
}

// settleRecords is settle for the stages that do not come from the side of the items.
func (w *worker) settleRecords(ctx context.Context, pairs []*pair) error {
	denied, err := w.settle(ctx, pairs)
	if err != nil {
		return err
	}
	return w.failItems(ctx, denied)
}

func oneOfEach[K comparable](pairs []*pair, key func(*pair) (K, bool)) (first, rest []*pair) {
	seen := make(map[K]bool, len(pairs))
	for _, p := range pairs {
		k, counts := key(p)
		if counts && seen[k] {
			rest = append(rest, p)
			continue
		}
		first, seen[k] = append(first, p), seen[k] || counts
	}
	return first, rest
}

func (w *worker) loadAndJudge(ctx context.Context, pairs []*pair) error {
	doubtful := (*pair).needsFreshDocument
	if w.request.Operation == Verify {
		doubtful = func(p *pair) bool { return !p.aside && w.finding(p).Outcome != verify.InSync }
	}
	for range 2 {
		if err := w.load(ctx, pairs, cluster.WithSource); err != nil {
			return err
		}
		for _, p := range pairs {
			w.judge(p)
			w.warnOfChangedShape(ctx, p)
		}
		if pairs = only(pairs, doubtful); len(pairs) == 0 {
			break
		}
		doubtful = func(*pair) bool { return false }
		for _, p := range pairs {
			*p = *p.afresh()
		}
	}
	return nil
}

// act carries out the decisions of a batch, and returns the pairs that have to be decided again.
func (w *worker) act(ctx context.Context, pairs []*pair) (again []*pair, err error) {
	for _, p := range pairs {
		w.warnOfDispute(ctx, p.index.Name, p.facts.Disputed())
	}
	if w.request.Operation == Verify {
		return nil, w.announceFindings(ctx, pairs)
	}
	var (
		intents   = make([]verify.Entry, len(pairs))
		conflicts []state.Conflict
		writers   []*pair
		mark      state.Mark
	)
	for i, p := range pairs {
		if w.mirror() && p.document() != nil && p.row.Base == nil && !w.visited(p.row.Run) {
			w.result.Adopted[p.index.Name]++
		}
		if p.err == nil && p.decision.Action.Deletes() {
			if p.doomed, p.err = w.guardDelete(p.index.Name); p.doomed {
				continue
			}
			if p.err == nil {
				if err := w.guardShape(ctx, p); err != nil {
					return nil, err
				}
			}
		}
		intents[i] = p.entry()
		conflicts = append(conflicts, w.conflictsOf(intents[i])...)
		if p.err == nil && p.decision.Action.Writes() {
			writers = append(writers, p)
			p.addTo(&mark)
		}
	}
	prepare := w.prepareIndices
	if w.request.Operation == Reset {
		prepare = w.removeEntriesOf
	}
	if err := prepare(ctx, pairs); err != nil {
		return nil, err
	}
	if w.writer == nil {
		return nil, w.announce(ctx, &w.result.Records, intents)
	}
	if err := w.begin(ctx, intents, conflicts, mark); err != nil {
		return nil, err
	}

	ctx, cancel := withGrace(ctx)
	defer cancel()
	outage := w.write(ctx, writers)
	if outage == nil {
		outage = w.confirmDocuments(ctx, pairs)
	}
	if err := w.journal.foresee(outage, func(blank *worker) {
		for i, p := range pairs {
			blank.conclude(&blank.result.Records, intents[i], p.fate, p.err, p.unsure)
		}
	}); err != nil {
		return nil, err
	}
	if err := w.commit(ctx, pairs); errors.Is(err, eserr.ErrBusy) {
		return nil, errors.Join(err, w.reclaimDocuments(ctx, writers))
	} else if err != nil {
		return nil, cmp.Or(outage, err)
	}
	var sequels []verify.Entry
	for i, p := range pairs {
		if p.fate.Open() && outage == nil && p.races < mostRaces {
			p.races++
			again = append(again, p)
			continue
		}
		sequels = append(sequels, w.conclude(&w.result.Records, intents[i], p.fate, p.err, p.unsure)...)
	}
	return again, cmp.Or(outage, w.log(ctx, sequels))
}

// guardDelete puts a delete off until the mass-delete guard knows of them all, or applies its verdict.
func (w *worker) guardDelete(index string) (doomed bool, err error) {
	switch {
	case w.request.Operation == Reset:
		return false, nil
	case !w.deleting():
		w.result.Doomed[index]++
		return w.writer != nil, nil
	case w.part.HoldDeletes != "":
		return false, errors.New(w.part.HoldDeletes)
	}
	return false, nil
}

func (w *worker) deleting() bool { return w.part.Stage == DeleteRecords || w.part.Stage == DeleteLinks }

// begin does what has to precede a write: the item log, the losing values, and the mark.
func (w *worker) begin(ctx context.Context, intents []verify.Entry, conflicts []state.Conflict, mark state.Mark) error {
	if err := w.log(ctx, intents); err != nil {
		return err
	}
	if err := w.store.KeepConflicts(ctx, conflicts); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil || len(mark.Documents)+len(mark.Links) == 0 {
		return err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	tx := w.store.Begin()
	w.writer.Mark.Set(tx, mark)
	return tx.Commit(ctx)
}

// conclude counts a record, and returns what the log has to add to the intent that it already holds.
func (w *worker) conclude(counts *Counts, intent verify.Entry, fate cluster.Fate, failure, unsure error) []verify.Entry {
	sequel := verify.Entry{ItemID: intent.ItemID, Name: intent.Name, Locator: intent.Locator, Link: intent.Link}
	switch {
	case fate.Open() || fate == cluster.Refused:
		sequel.Outcome, sequel.Reason = verify.Failed, cmp.Or(failure, errKeptChanging).Error()
	case unsure != nil:
		w.count(counts, intent)
		sequel.Outcome, sequel.Reason = verify.Warning, unsure.Error()
	default:
		w.count(counts, intent)
		return nil
	}
	w.count(counts, sequel)
	return []verify.Entry{sequel}
}

// prepareIndices makes the indices that documents are about to need, and checks that those on whose word
// items are about to lose values were not replaced since the run looked them up.
func (w *worker) prepareIndices(ctx context.Context, pairs []*pair) error {
	confirmed := map[*cluster.Index]bool{}
	for _, p := range pairs {
		if p.err == nil && !p.doomed && p.decision.Action.WritesItem() && p.item() != nil && !confirmed[p.index] {
			if err := w.cluster.Confirm(ctx, p.index); err != nil {
				return err
			}
			confirmed[p.index] = true
		}
		if p.err != nil || p.decision.Action != decide.CreateDocument || !p.index.Missing() {
			continue
		}
		if p.role == state.Native || p.row.Base != nil {
			w.warn(ctx, "the index %q was missing, and is made again with a mapping from its shape", p.index.Name)
		}
		if err := w.create(ctx, p.index, w.indexBody(p.shape.Shape)); err != nil {
			return err
		}
	}
	return nil
}
