package engine

import (
	"context"

	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/verify"
)

var outcomeByPresence = map[verify.Side]verify.Outcome{
	verify.Both: verify.InSync, verify.Index: verify.OnlyInIndex, verify.Thread: verify.OnlyInThread,
}

// presence is what verify finds of a record, before it compares any content.
func presence(facts decide.Record) verify.Outcome {
	return outcomeByPresence[sideOf(facts.HasDocument, facts.Item == decide.ItemPresent)]
}

// finding is verify's result for a judged pair.
func (w *worker) finding(p *pair) verify.Entry {
	entry := p.subject()
	if p.err != nil || p.aside {
		return entry
	}
	if misfit := p.survivingMisfit(); misfit != nil {
		entry.Outcome, entry.Reason = verify.Failed, misfit.Error()
		return entry
	}
	entry.Outcome, entry.Moved = presence(p.facts), moved(p.facts)
	if entry.Outcome != verify.InSync {
		if p.addWhole(&entry); p.itemState == decide.ItemEnded && !w.mirror() {
			entry.Reason = "the subscription has ended"
		}
		return entry
	}
	if entry.Differences = append(only(p.differences(), w.matters(p)), w.metadataDifferences(p)...); len(entry.Differences) > 0 {
		entry.Outcome = verify.Different
	}
	return entry
}

// matters leaves out the fields that the server added to a mirror's own write, which no run would change.
func (w *worker) matters(p *pair) func(verify.Difference) bool {
	return func(difference verify.Difference) bool {
		return !w.mirror() || !p.facts.AsWritten || difference.Thread != nil || difference.Moved != verify.Index
	}
}

func (w *worker) metadataDifferences(p *pair) []verify.Difference {
	differences, item := p.repairs, p.item()
	add := func(differs bool, name, index, thread string) {
		if differs {
			differences = append(differences, metadataDifference(name, index, thread))
		}
	}
	add(p.misrouted() != nil, "routing", p.document().Place.Routing, p.routing)
	switch {
	case p.role == state.Native:
		add(!p.own, "ownership", w.Channel, item.Owner)
	case w.mirror():
	case !p.control.found():
		add(true, "control", "missing", "confirmed")
	default:
		add(p.control.Pending, "control", "pending", "confirmed")
		add(p.control.Owner != item.Owner, "ownership", p.control.Owner, item.Owner)
		add(p.control.Shape != p.shape.name, "shape", p.control.Shape, p.shape.name)
	}
	return differences
}

func (w *worker) announceFindings(ctx context.Context, pairs []*pair) error {
	findings := make([]verify.Entry, len(pairs))
	for i, p := range pairs {
		if findings[i] = w.finding(p); p.aside && p.row.Base != nil {
			w.result.Unchecked[p.index.Name]++
		}
	}
	return w.announce(ctx, &w.result.Records, findings)
}
