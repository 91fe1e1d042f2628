package reconcile

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Planned is what a record's two sides come to.
type Planned struct {
	*Observed
	Facts    decide.Record
	Decision decide.Decision
	// NewItem and NewSource are what the decision writes.
	NewItem   *mapping.Item
	NewSource json.RawMessage
	// Routing is what the item asks for its document, if anything.
	Routing string
	// Failure is why the decision, if there is one, is not carried out.
	Failure error
	// Postponed says that its delete waits for the mass-delete guard.
	Postponed bool
	// Held says that a follower has refused its delete, which then waits for a run with AllowMassDelete.
	Held bool
	// Moves says that the document is written under another routing, and so deleted first.
	Moves bool
	// Stranded says that a refresh leaves values of the item unwritten, because an alias hides the document.
	Stranded bool

	// untouched says that the base holds as it is.
	untouched bool
	sides     compare.Sides
	// repairs is the metadata of an own native item that a publish puts right.
	repairs []verify.Difference
}

// Action is what is to be done, and zero if the record has failed or waits.
func (p *Planned) Action() decide.Action {
	if p.Failure != nil || p.Postponed {
		return 0
	}
	return p.Decision.Action
}

// Postpone gives the same plan with its delete put off.
func (p Planned) Postpone() *Planned {
	p.Postponed = true
	return &p
}

// Hold gives the same plan, with its delete held.
func (p Planned) Hold(why error) *Planned {
	p.Failure, p.Held = why, true
	return &p
}

// Fail gives the same plan, not to be carried out.
func (p Planned) Fail(why error) *Planned {
	p.Failure = why
	return &p
}

var errMaybeForeign = errors.New("the creation of this copy was never confirmed, and the document is not " +
	"what was sent, so it may be someone else's: delete the document to have it made again")

// Plan compares a record's sides and, unless the run is a verify, decides.
func (r *Rules) Plan(o *Observed) *Planned {
	p := &Planned{Observed: o, Failure: o.Problem}
	if p.Failure != nil {
		return p
	}
	if o.OutOfScope && r.request.Operation != plan.Reset {
		p.Stranded = r.stranded(o)
		return p
	}
	p.repairs = repairsFor(o)
	switch r.request.Operation {
	case plan.Verify:
		p.Failure = r.compareForVerify(p)
	case plan.Reset:
		p.Failure = r.planReset(p)
	default:
		p.Failure = r.policy.planSync(p)
	}
	return p
}

func (r *Rules) stranded(o *Observed) bool {
	if !r.request.Refreshes() || !o.Hidden || o.Item() == nil {
		return false
	}
	trial := &Planned{Observed: o}
	return r.compare(trial) != nil || slices.ContainsFunc(trial.Facts.Properties, func(property decide.Property) bool {
		return !property.Agreed() && (property.ItemMoved() || r.config.Mirror())
	})
}

func (r *Rules) planSync(p *Planned) error {
	if p.tokensMatch() {
		p.untouched, p.Decision.Action = true, decide.Agree
		return nil
	}
	if err := cmp.Or(r.compare(p), p.readRouting()); err != nil {
		return err
	}
	if p.unconfirmed() {
		return errMaybeForeign
	}
	p.Decision = decide.Decide(r.table, p.Facts)
	if r.request.Resolves() {
		if err := r.overrule(p); err != nil {
			return err
		}
	}
	p.Decision = r.withRepairs(p, r.heedMissingIndex(p, p.Decision))
	r.policy.insist(p)
	p.untouched = p.Decision.Action == decide.Agree && p.Decision.Verdicts == nil
	err := p.survivingMisfit()
	if err == nil && r.request.Refreshes() && !p.Moves {
		err = p.misrouted()
	}
	if err == nil && p.Decision.Action.WritesDocument() {
		err = p.Index.Writable(p.Decision.Action.Deletes(), r.config.Mirror())
	}
	if err == nil {
		r.prepareWrite(p)
	}
	return err
}

// tokensMatch reports whether both sides are the versions of the base, so that nothing need be compared.
func (p *Planned) tokensMatch() bool {
	record, item := &p.Row.Record, p.Item()
	if item == nil || record.Standing != ledger.InSync || len(p.repairs) > 0 || p.Rewound != 0 {
		return false
	}
	return record.Base.Declaration == p.Shape.declaration && p.Document().AsRecorded(record) &&
		record.ItemToken != "" && record.ItemToken == item.Version
}

func (p *Planned) texts() (source, properties json.RawMessage) {
	if document := p.Document(); document != nil {
		source = document.Source
	}
	if item := p.Item(); item != nil {
		properties = item.Properties
	}
	return source, properties
}

// compare lines up both sides with the base.
func (r *Rules) compare(p *Planned) error {
	source, properties := p.texts()
	sides, err := compare.Parse(p.Shape.Shape, source, properties)
	if err != nil {
		return err
	}
	p.sides = sides
	p.Facts = r.factsOf(p.Observed)
	p.Facts.Properties = p.Shape.against(p.undoRounding(), sides.Properties)
	if base := p.Row.Base; base != nil && base.Declaration == p.Shape.declaration {
		p.Facts.DocumentRestMoved = p.Document() != nil && base.DocumentRest != decide.Unknown &&
			sides.Rests.Document != base.DocumentRest
		p.Facts.ItemRestMoved = p.Item() != nil && sides.Rests.Item != base.ItemRest
	}
	return nil
}

// factsOf is what the tables need to know of a record, apart from its content.
func (r *Rules) factsOf(o *Observed) decide.Record {
	facts := decide.Record{
		HasDocument: o.Document() != nil, Item: o.ItemState, Own: o.Own, Native: o.Role == ledger.Native,
		HasBase: o.Row.Base != nil, Marked: r.marked(o.Row), AsWritten: o.AsWritten() && o.Index.Rewrites(),
	}
	// A missing index has rules of its own, also in the run that makes it again.
	if !r.plan.Index(o.Index.Name).Missing && !o.Index.Missing() {
		facts.Rewound = o.Rewound
	}
	return facts
}

// unconfirmed reports a document under a pending control entry that nothing shows to be ours.
func (p *Planned) unconfirmed() bool {
	if !p.Control.Pending || p.Role != ledger.Copy || p.Row.Base != nil || p.Document() == nil {
		return false
	}
	differs := p.Item() == nil || slices.ContainsFunc(p.Facts.Properties, func(property decide.Property) bool {
		return !property.Agreed()
	})
	return differs && p.Control.Digest != sourceDigest(p.Document().Source)
}

func sourceDigest(source json.RawMessage) string { return digest.Value(source).String() }

// heedMissingIndex keeps the loss of a whole index from passing for deletes, and keeps an index from
// being made under the name of an alias that has gone.
func (r *Rules) heedMissingIndex(p *Planned, decision decide.Decision) decide.Decision {
	if r.plan.Index(p.Index.Name).WasAlias && decision.Action == decide.CreateDocument {
		return decide.Decision{Action: decide.Leave, Reason: "its alias is missing"}
	}
	if !p.Index.Missing() || p.Row.Base == nil && p.Role != ledger.Native {
		return decision
	}
	wasAlias := p.Row.Place.Index != "" && p.Row.Place.Index != p.Index.Name
	if wasAlias || decision.Action == decide.DeleteItem || decision.ForgetBase {
		return decide.Decision{Action: decide.Leave, Reason: "its index is missing"}
	}
	return decision
}

func (r *Rules) withRepairs(p *Planned, decision decide.Decision) decide.Decision {
	switch {
	case len(p.repairs) == 0:
	case r.request.Operation == plan.Publish:
		decision.Action, decision.Reason = decide.WriteItem, ""
	case decision.Action == decide.Agree:
		decision.Action, decision.Reason = decide.Leave, "the item's metadata differs; a publish puts it right"
	}
	return decision
}

func repairsFor(o *Observed) (repairs []verify.Difference) {
	item := o.Item()
	if o.Role != ledger.Native || !o.Own || item == nil || o.Document() == nil {
		return nil
	}
	if !slices.Contains(item.Shapes, o.Shape.Name) {
		repairs = append(repairs, metadataDifference("shape", o.Shape.Name, item.Shapes))
	}
	if item.Locator != o.Locator() && item.Locator != (mapping.Locator{}) {
		repairs = append(repairs, metadataDifference("locator", o.Locator(), item.Locator))
	}
	if o.Shape.NameProperty != "" && item.Name == o.Locator().ID {
		// The item got its name before the shape had a naming property.
		properties, _ := mapping.ParseObject(item.Properties)
		if name := o.Shape.ItemName(properties, item.Name); name != item.Name {
			repairs = append(repairs, metadataDifference("name", name, item.Name))
		}
	}
	return repairs
}

// survivingMisfit reports a value that does not fit its type, unless the decision does away with it.
func (p *Planned) survivingMisfit() error {
	if p.Decision.Action.Deletes() || p.Facts.Item == decide.ItemEnded {
		return nil
	}
	for i, property := range p.sides.Properties {
		document, item := property.Document.Misfit, property.Item.Misfit
		switch {
		case p.Decision.Verdicts == nil || !p.Decision.Verdicts[i].Write:
		case p.Decision.Action == decide.WriteItem:
			item = nil
		default:
			document = nil
		}
		if misfit := cmp.Or(document, item); misfit != nil {
			return misfit
		}
	}
	return nil
}

// NeedsSecondLook reports whether both sides have to be read again before the plan counts. A scan can trail
// the channel's own last write, whose old value would pass for an edit, and a verify can meet a write half done.
func (r *Rules) NeedsSecondLook(p *Planned) bool {
	switch {
	case p.OutOfScope:
		return false
	case r.request.Operation == plan.Verify:
		return r.Finding(p).Outcome != verify.InSync
	case p.FromGet || p.untouched:
		return false
	case p.Failure != nil:
		return true
	case p.Row.Base == nil:
		// Only a native document that was never published is safe to take from a scan: it replaces nothing.
		return p.ItemState != decide.ItemDeleted || p.Facts.Marked || p.Role != ledger.Native
	}
	return p.Facts.DocumentEdited() || p.Decision.Action.Writes()
}
