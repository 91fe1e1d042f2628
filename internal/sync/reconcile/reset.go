package reconcile

import (
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
)

var errOrphan = errors.New("neither thread nor ledger can vouch for this copy, so they may be the wrong ones: " +
	"if they were lost, reset with Orphans (--orphans)")

// Resets reports whether a reset is meant for this document.
func (r *Rules) Resets(o *Observed) bool {
	deleted := o.ItemState == decide.ItemDeleted
	ended := o.ItemState == decide.ItemEnded || deleted && !o.Own
	// After the loss of a ledger, only a reset still finds a control entry that has neither side.
	leftOver := deleted && o.Document() == nil && o.Row.Base == nil
	return o.Role == ledger.Copy && r.scope.Wants(o.ItemID) && (ended || leftOver || r.request.All && !o.Own)
}

// Orphaned reports a copy that a reset would remove on the word of a thread that may never have known it.
func (r *Rules) Orphaned(o *Observed) bool {
	recorded := o.Row.Marked
	if o.Row.Base != nil {
		recorded = o.Rewound&decide.ThreadSide == 0
	}
	vouched := recorded || r.marks.Documents[o.Locator()] || o.Lookup.Status == thread.Found
	return !vouched && !r.request.Orphans && o.Document() != nil
}

func (r *Rules) planReset(p *Planned) error {
	if err := r.compare(p); err != nil {
		return err
	}
	switch {
	case p.unconfirmed():
		return errMaybeForeign
	case !r.Resets(p.Observed):
		p.Decision = decide.Decision{Action: decide.Leave, Reason: "its subscription has begun again"}
		return nil
	case r.Orphaned(p.Observed):
		return errOrphan
	case p.Document() == nil:
		p.Decision.Action = decide.Forget
		return nil
	}
	// An edit that was never published would be gone for good, so it is kept as a conflict's is.
	// Without a base, any value may be one.
	unpublished := slices.ContainsFunc(p.Facts.Properties, func(property decide.Property) bool {
		return property.DocumentMoved() && (p.Item() == nil || !property.Agreed())
	})
	p.Decision.Action = decide.DeleteDocument
	p.Decision.Conflict = p.Facts.Marked || p.Facts.DocumentRestMoved || unpublished
	return p.Index.Writable(true, false)
}
