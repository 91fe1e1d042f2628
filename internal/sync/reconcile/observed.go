package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// Control is a document's entry in the control index, and zero if it has none.
type Control struct {
	control.Entry
	Stored *side.Document
	// Err says why it cannot be read.
	Err error
}

// Exists reports whether there is an entry.
func (c *Control) Exists() bool { return c.Stored != nil }

// Identified is a document of which it is known whose it is.
type Identified struct {
	Candidate
	Control Control
	Role    ledger.Role
	ItemID  string
	Shape   *Shape
	// Controlled says that it is a copy that should have a control entry.
	Controlled bool
	// OutOfScope says that it is outside the channel's settings, and is left as it is.
	OutOfScope bool
	// Denied is why an item's claim cannot be granted. The document is not at fault.
	Denied error
	// Problem is why nothing can be decided.
	Problem error
	// alias is the name by which searches reach the index, if that is a live generation.
	alias string
}

// Called names the document for people.
func (o *Identified) Called() mapping.Locator {
	return mapping.Locator{Index: cmp.Or(o.alias, o.Locator().Index), ID: o.Locator().ID}
}

// Observed is both sides of a record.
type Observed struct {
	Identified
	ItemState decide.ItemState
	Own       bool
	// Rewound holds the sides whose history has broken since the base.
	Rewound decide.Sides
}

// Item is nil unless the channel sees the item in this record's shape.
func (o *Observed) Item() *mapping.Item {
	if o.ItemState != decide.ItemPresent {
		return nil
	}
	return &o.Lookup.Item
}

// Identify says whose a document is, once it and its control entry have been read.
func (r *Rules) Identify(c Candidate, entry Control) Identified {
	o := Identified{Candidate: c, Control: entry, Problem: c.Unusable()}
	r.policy.identify(&o)
	if entry.Err != nil {
		return o
	}
	o.OutOfScope = o.OutOfScope || o.Role == ledger.Foreign || o.Hidden && !r.HiddenByOwnWrite(&c)

	switch claim := c.standingClaim(); {
	case claim.ItemID == "" || o.Role == ledger.Copy && o.ItemID == claim.ItemID || r.config.Mirror():
	case entry.Exists() && entry.Channel != r.config.Channel:
		o.Denied = claimedBy(entry.Channel)
	default:
		o.Denied = errors.New("a document that is not this item's copy already has its id")
	}
	return o
}

// standingClaim is the claim that the candidate came with, or else the one that its record remembers.
func (c *Candidate) standingClaim() Claim {
	if c.Claim.ItemID == "" && c.Row.Role == ledger.Copy {
		return Claim{ItemID: c.Row.ItemID, Shape: c.Row.Shape}
	}
	return c.Claim
}

func (r *Rules) assign(o *Identified, role ledger.Role, itemID, shape string) {
	o.Role, o.ItemID, o.Shape = role, itemID, r.shapeNamed(shape)
}

func claimedBy(channel string) error {
	return fmt.Errorf("the document is claimed by the channel %q", channel)
}

// HiddenByOwnWrite reports whether the channel took a document out of an alias's filter, or may have.
// Such a document stays in step, so that its item can bring it back.
func (r *Rules) HiddenByOwnWrite(c *Candidate) bool {
	return c.Row.Standing == ledger.Unsettled && (c.AsWritten() || c.carriedOver()) ||
		r.request.Refreshes() && r.marked(c.Row)
}

// Observe adds the thread's answer for the item.
func (r *Rules) Observe(identified Identified, lookup thread.Lookup) *Observed {
	o := &Observed{Identified: identified}
	o.Lookup = lookup
	if o.ItemID != "" {
		r.placeItem(o)
	}
	var document *side.Document
	if o.FromGet {
		document = o.Document() // A scan's may be older than the record, with no break.
	}
	o.Rewound = r.policy.rewound(&o.Row.Record, o.Index, document)
	return o
}

// placeItem turns the thread's answer into the state of the item for this one document.
func (r *Rules) placeItem(o *Observed) {
	switch {
	case o.Lookup.Status == thread.Found:
		if fault := o.Lookup.Item.Fault; fault != "" && o.Problem == nil {
			o.Problem = errors.New(fault)
		}
		o.ItemState, o.Own = decide.ItemPresent, o.Lookup.Item.Owner == r.config.Channel
	case o.Lookup.Status == thread.Unsubscribed:
		o.ItemState = decide.ItemEnded
	case o.Row.Base != nil:
		o.ItemState, o.Own = decide.ItemDeleted, o.Row.Own
	default:
		o.ItemState, o.Own = decide.ItemDeleted, o.Role == ledger.Native || o.Control.Owner == r.config.Channel
	}
	if o.Role != ledger.Copy {
		return
	}
	if o.Lookup.Status == thread.Found {
		homes, _ := r.scope.Homes(o.Lookup.Item)
		for _, home := range homes {
			if home.Locator == o.Locator() {
				o.Shape = r.shapeNamed(home.Shape)
				return
			}
		}
		if r.policy.ends(o) {
			o.ItemState = decide.ItemEnded
		}
	}
	indices, _ := r.scope.IndicesFor(o.Shape.Name)
	o.OutOfScope = o.OutOfScope || !slices.Contains(indices, o.Locator().Index)
}

// Sighted is a record once a scan has seen its document at some places, and it needs a look.
func (r *Rules) Sighted(row *ledger.Row, index *side.Index, places []ledger.Place) ledger.Record {
	// A new place may replace the one that shows a break, so that is noted first.
	record := row.Rewind(r.policy.rewound(&row.Record, index, nil))
	for _, place := range places {
		record = record.Sight(place)
	}
	return record
}

// ShapeWarnings tells of changes that are allowed, but more often a setting that was forgotten.
func (p *Planned) ShapeWarnings() (warnings []string) {
	if p.Failure != nil || p.OutOfScope || p.Row.Base == nil {
		return nil
	}
	if p.Row.Base.Declaration != 0 && p.Shape.declaration == 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the shape %q was declared and no longer is, so every field is now copied", p.Row.Shape))
	}
	if p.Role == ledger.Native && p.Row.Shape != p.Shape.Name {
		warnings = append(warnings, fmt.Sprintf(
			"the index %q had the shape %q and now has %q, so a publish gives its items both",
			p.Index.Name, p.Row.Shape, p.Shape.Name))
	}
	return warnings
}
