package reconcile

import (
	"bytes"
	"cmp"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/verify"
)

func (r *Rules) compareForVerify(p *Planned) error {
	source, properties := p.texts()
	if len(p.Shape.Properties) == 0 && len(source) > 0 && bytes.Equal(source, properties) {
		// With the same text on both sides and no type to fit, there is nothing to find.
		p.Facts = r.factsOf(p.Observed)
		return nil
	}
	return cmp.Or(r.compare(p), p.readRouting())
}

// MovedSince reports whether either side has been written since an earlier look.
func (p *Planned) MovedSince(earlier *Planned) bool {
	token := func(document *side.Document) ledger.Token { return cmp.Or(document, &side.Document{}).Token }
	now, then := p.Lookup, earlier.Lookup
	return token(p.Document()) != token(earlier.Document()) || now.Status != then.Status ||
		now.Item.Version != then.Item.Version || !bytes.Equal(now.Item.Properties, then.Item.Properties)
}

// presence is what verify finds of a record or a link, before it compares any content.
func presence(facts decide.Record) verify.Outcome {
	switch sideOf(facts.HasDocument, facts.Item == decide.ItemPresent) {
	case verify.Both:
		return verify.InSync
	case verify.Index:
		return verify.OnlyInIndex
	case verify.Thread:
		return verify.OnlyInThread
	}
	return ""
}

// Finding is verify's result for a record. It has no outcome if there is nothing to report on.
func (r *Rules) Finding(p *Planned) verify.Entry {
	finding := p.subject()
	if p.Failure != nil || p.OutOfScope {
		return finding
	}
	if misfit := p.survivingMisfit(); misfit != nil {
		finding.Outcome, finding.Reason = verify.Failed, misfit.Error()
		return finding
	}
	finding.Outcome, finding.Moved = presence(p.Facts), moved(p.Facts)
	if finding.Outcome == verify.InSync {
		finding.Differences = append(p.differences(), p.repairs...)
	} else {
		p.addWhole(&finding)
	}
	if finding.Outcome == verify.InSync && p.misrouted() != nil {
		routing := metadataDifference("routing", p.Document().Place.Routing, p.Routing)
		finding.Differences = append(finding.Differences, routing)
	}
	r.policy.qualify(p, &finding)
	if len(finding.Differences) > 0 {
		finding.Outcome = verify.Different
	}
	return finding
}
