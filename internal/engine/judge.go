package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// judgement is what a pair's two sides come to.
type judgement struct {
	// untouched says that both tokens are the base's, so that nothing was compared.
	untouched bool
	sides     compare.Sides
	facts     decide.Record
	decision  decide.Decision
	// repairs is the metadata of an own native item that a publish puts right.
	repairs []verify.Difference
	// newItem and newSource are what the decision writes.
	newItem   *mapping.Item
	newSource json.RawMessage
	// routing is what the item asks for its document, if anything.
	routing string
}

var errMaybeForeign = errors.New("the creation of this copy was never confirmed, and the document is not what was sent, " +
	"so it may be someone else's: delete the document to have it made again")

// judge compares a loaded pair and decides. It leaves what goes wrong in the pair's err.
func (w *worker) judge(p *pair) {
	p.judgement = judgement{}
	if p.err != nil || p.aside && w.request.Operation != Reset {
		return
	}
	p.repairs = w.repairsFor(p)
	if p.untouched = w.tokensMatch(p); p.untouched {
		p.decision.Action = decide.Agree
		return
	}
	if p.err = w.compare(p); p.err != nil || w.request.Operation == Verify {
		return
	}
	if p.unconfirmed() {
		p.err = errMaybeForeign
		return
	}
	switch {
	case w.request.Operation != Reset:
		p.decision = w.adjusted(p, decide.Decide(w.rules, p.facts))
		p.untouched = p.decision.Action == decide.Agree && p.decision.Verdicts == nil
		p.err = p.survivingMisfit()
	case w.resets(p) && w.orphaned(p):
		p.err = errOrphan
	default:
		p.decision = w.resetDecision(p)
	}
	if p.err == nil && w.request.refreshes() {
		p.err = p.misrouted()
	}
	if p.err == nil && p.decision.Action.WritesDocument() {
		p.err = p.index.Writable(p.decision.Action.Deletes())
	}
	if p.err == nil {
		w.prepareWrite(p)
	}
}

func (w *worker) tokensMatch(p *pair) bool {
	record, document, item := p.row.Record, p.document(), p.item()
	return w.request.Operation != Verify && w.request.Operation != Reset && document != nil && item != nil && len(p.repairs) == 0 && p.rewound == 0 &&
		record.Standing == state.InSync && record.Base.Declaration == p.shape.declaration &&
		sameVersion(record, *document) && record.ItemToken != "" && record.ItemToken == item.Version
}

func (w *worker) compare(p *pair) error {
	var source, properties json.RawMessage
	if document := p.document(); document != nil {
		source = document.Source
	}
	if item := p.item(); item != nil {
		properties = item.Properties
	}
	var err error
	switch {
	case p.alone != nil && !p.fetched && p.item() == nil && p.role == state.Native:
		p.sides = *p.alone
	case w.request.Operation == Verify && len(p.shape.Properties) == 0 && len(source) > 0 && bytes.Equal(source, properties):
		// With the same text on both sides and no type to fit, there is nothing to find.
	default:
		if p.sides, err = compare.Parse(p.shape.Shape, source, properties); err != nil {
			return err
		}
	}
	if p.routing, err = routingText(p.sides.ItemProperties.Get(mapping.RoutingProperty)); err != nil && w.request.Operation != Reset {
		return err
	}
	exactBase := p.undoRounding()
	p.facts = decide.Record{
		HasDocument: p.document() != nil, Item: p.itemState, Own: p.own, Native: p.role == state.Native,
		HasBase:    p.row.Base != nil,
		Marked:     p.row.Marked || w.markedDocuments[p.locator()],
		Properties: p.shape.against(exactBase, p.sides.Properties),
		AsWritten:  p.asWritten() && p.index.Rewrites(),
	}
	// A missing index has rules of its own, also in the run that makes it again.
	if plan, _ := w.plan.index(p.index.Name); !plan.Missing && !p.index.Missing() {
		p.facts.Rewound = p.rewound
	}
	if base := p.row.Base; base != nil && base.Declaration == p.shape.declaration {
		p.facts.DocumentRestMoved = p.facts.HasDocument && base.DocumentRest != decide.Unknown && p.sides.Rests.Document != base.DocumentRest
		p.facts.ItemRestMoved = p.item() != nil && p.sides.Rests.Item != base.ItemRest
	}
	return nil
}

// unconfirmed reports a document under a pending control entry that nothing shows to be ours.
func (p *pair) unconfirmed() bool {
	if !p.control.Pending || p.role != state.Copy || p.row.Base != nil || p.document() == nil {
		return false
	}
	equal := p.item() != nil && !slices.ContainsFunc(p.facts.Properties, func(property decide.Property) bool { return !property.Agreed() })
	return !equal && p.control.Digest != sourceDigest(p.document().Source)
}

// adjusted applies what the tables do not know of: missing indices, and an item's metadata.
func (w *worker) adjusted(p *pair, decision decide.Decision) decide.Decision {
	if plan, _ := w.plan.index(p.index.Name); plan.WasAlias && decision.Action == decide.CreateDocument {
		return decide.Decision{Action: decide.Leave, Reason: "its alias is missing"}
	}
	if p.index.Missing() && (p.row.Base != nil || p.role == state.Native) {
		// An index that was reached through an alias is not made again under the alias's name.
		wasAlias := p.row.Place.Index != "" && p.row.Place.Index != p.index.Name
		if wasAlias || decision.Action == decide.DeleteItem || decision.ForgetBase {
			return decide.Decision{Action: decide.Leave, Reason: "its index is missing"}
		}
	}
	switch {
	case len(p.repairs) == 0:
	case w.request.Operation == Publish:
		decision.Action, decision.Reason = decide.WriteItem, ""
	case decision.Action == decide.Agree:
		decision.Action, decision.Reason = decide.Leave, "the item's metadata differs; a publish puts it right"
	}
	return decision
}

func (w *worker) repairsFor(p *pair) []verify.Difference {
	item := p.item()
	if p.role != state.Native || !p.own || item == nil || p.document() == nil {
		return nil
	}
	var repairs []verify.Difference
	if !slices.Contains(item.Shapes, p.shape.name) {
		repairs = append(repairs, metadataDifference("shape", p.shape.name, item.Shapes))
	}
	if item.Locator != p.locator() && item.Locator != (mapping.Locator{}) {
		repairs = append(repairs, metadataDifference("locator", p.locator(), item.Locator))
	}
	if p.shape.NameProperty != "" && item.Name == p.locator().ID {
		// The item got its name before the shape had a naming property.
		properties, _ := mapping.ParseObject(item.Properties)
		if name := p.shape.ItemName(properties, item.Name); name != item.Name {
			repairs = append(repairs, metadataDifference("name", name, item.Name))
		}
	}
	return repairs
}

// survivingMisfit reports a value that does not fit its type, unless the decision does away with it.
func (p *pair) survivingMisfit() error {
	action := p.decision.Action
	if action.Deletes() || p.facts.Item == decide.ItemEnded {
		return nil
	}
	for i, property := range p.sides.Properties {
		document, item := property.Document.Misfit, property.Item.Misfit
		switch {
		case p.decision.Verdicts == nil || !p.decision.Verdicts[i].Write:
		case action == decide.WriteItem:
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

func (w *worker) prepareWrite(p *pair) {
	if !p.decision.Action.Writes() || p.decision.Action.Deletes() {
		return
	}
	written := make(mapping.Object, 0, len(p.sides.Properties))
	for i, property := range p.sides.Properties {
		if p.decision.Verdicts != nil && !p.decision.Verdicts[i].Write {
			continue
		}
		winner := property.Item.Member
		if p.decision.Action.WritesItem() {
			winner = property.Document.Member
		}
		if winner.Value == nil {
			winner.Name = property.Name
		}
		written = append(written, winner)
	}
	switch p.decision.Action {
	case decide.CreateDocument, decide.WriteDocument:
		p.newSource = patched(p.sides.Fields, p.shape.DocumentFields(written)).JSON()
	case decide.CreateItem:
		p.newItem = &mapping.Item{ID: p.itemID, Name: p.locator().ID, Owner: w.Channel}
		p.writeInto(p.newItem, written)
	case decide.WriteItem:
		item := *p.item()
		p.newItem = &item
		p.writeInto(p.newItem, written)
	default:
	}
}

func (p *pair) writeInto(item *mapping.Item, written mapping.Object) {
	properties := patched(p.sides.ItemProperties, written)
	item.Properties = properties.JSON()
	renamed := slices.ContainsFunc(written, func(member mapping.Member) bool { return member.Name == p.shape.NameProperty })
	if p.own && item.Name == p.locator().ID || renamed {
		item.Name = p.shape.ItemName(properties, item.Name)
	}
	if p.own && !slices.Contains(item.Shapes, p.shape.name) {
		item.Shapes = append(slices.Clone(item.Shapes), p.shape.name)
	}
	if p.own && p.role == state.Native {
		item.Locator = p.locator()
	}
}

// patched replaces, removes and adds members, and keeps every other one as it was written.
func patched(object, changes mapping.Object) mapping.Object {
	removed := func(member mapping.Member) bool { return member.Value == nil }
	if len(object) == 0 && !slices.ContainsFunc(changes, removed) {
		return changes
	}
	result, positions := slices.Clone(object), make(map[string]int, len(object))
	for i, member := range object {
		positions[member.Name] = i
	}
	for _, change := range changes {
		if at, exists := positions[change.Name]; exists {
			result[at].Value = change.Value
		} else {
			result = append(result, change)
		}
	}
	return slices.DeleteFunc(result, removed)
}

// needsFreshDocument reports whether a scan's document is not good enough to act on. A scan can trail
// our own last write, and its old value would then pass for an edit.
func (p *pair) needsFreshDocument() bool {
	switch {
	case p.fetched || p.untouched || p.aside:
		return false
	case p.err != nil:
		return true
	case p.row.Base == nil:
		return p.itemState != decide.ItemDeleted || p.facts.Marked || p.role != state.Native
	}
	return p.facts.DocumentEdited() || p.decision.Action.Writes()
}

func sourceDigest(source json.RawMessage) string { return digest.Value(source).String() }
