package reconcile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// A resolve has two steps, each of which can be repeated. If the chosen side's value was overwritten, it is
// put back there, as a person's edit would be. It is then carried to the other side, as by any run. Neither
// step replaces a value that the conflict does not list.

// need is what a conflict still takes.
type need int

const (
	nothing need = iota
	// superseded is nothing too, because an edit has come after the conflict, and stays.
	superseded
	restoring
	carrying
)

var (
	errEditedSince = errors.New("it has been edited since the conflict, and that edit would be lost: " +
		"set the value that you want, and clear the conflict")
	errCopyGone = errors.New("the copy was removed, and only a refresh makes one: " +
		"take its values from the conflict, and clear that")
	errNotReached  = errors.New("the channel's indices and shapes do not reach it: give those of its other runs")
	errNotRestored = errors.New("the chosen value could not be put back")
)

func byDocument(conflicts []ledger.Listed) map[mapping.Locator][]ledger.Listed {
	grouped := map[mapping.Locator][]ledger.Listed{}
	for _, conflict := range conflicts {
		if !conflict.IsOfLink() {
			grouped[conflict.Locator] = append(grouped[conflict.Locator], conflict)
		}
	}
	return grouped
}

// Disputes gives the conflicts that a resolve has for a document.
func (r *Rules) Disputes(document mapping.Locator) []ledger.Listed { return r.disputes[document] }

func (r *Rules) keepsIndex() bool { return r.request.Operation == plan.Publish }

// Won reports whether the chosen side's value has replaced the other's.
func (r *Rules) Won(c ledger.Listed) bool {
	return c.Overwrote() && c.Loser != string(sideOf(r.keepsIndex(), !r.keepsIndex()))
}

// choice is a value on the chosen side and on the other. Each is empty where there is none.
type choice struct{ chosen, other string }

func (r *Rules) choose(index, thread string) choice {
	if r.keepsIndex() {
		return choice{index, thread}
	}
	return choice{thread, index}
}

func same(a, b string) bool {
	return a == b || a != "" && b != "" && digest.Equal([]byte(a), []byte(b))
}

// ruling is what a record's conflicts still take.
type ruling struct {
	// restore holds the values to put back. One with no name is the whole record.
	restore mapping.Object
	// carry names properties in the same way.
	carry      []string
	superseded bool
}

// rule goes by the last conflict of each property, or by that of the whole record if it came later.
func (r *Rules) rule(p *Planned) (result ruling, _ error) {
	conflicts := slices.Clone(r.disputes[p.Locator()])
	slices.SortStableFunc(conflicts, func(a, b ledger.Listed) int { return b.Time.Compare(a.Time) })
	met := map[string]bool{}
	for i, c := range conflicts {
		if met[c.Property] || met[""] || c.Property == "" && i > 0 {
			continue
		}
		met[c.Property] = true
		then := r.choose(c.Values())
		needed, err := r.needOf(p, c, then)
		switch {
		case err != nil && c.Property != "":
			return result, fmt.Errorf("property %q: %w", c.Property, err)
		case err != nil:
			return result, err
		case needed == superseded:
			result.superseded = true
		case needed == carrying:
			result.carry = append(result.carry, c.Property)
		case needed == restoring:
			result.restore = append(result.restore, mapping.Member{Name: c.Property, Value: rawOrNil(then.chosen)})
		}
	}
	return result, nil
}

func rawOrNil(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func (r *Rules) needOf(p *Planned, c ledger.Listed, then choice) (need, error) {
	now, agreed := r.present(p, c.Property)
	_, inShape := p.Shape.Property(c.Property)
	unlisted := !same(now.chosen, then.chosen) && !same(now.chosen, then.other)
	switch {
	case r.Won(c) && !same(now.chosen, then.chosen):
		return superseded, nil
	case r.Won(c) && (agreed || !same(now.other, then.other)):
		return nothing, nil
	case c.Property != "" && !inShape:
		return nothing, errNotReached
	case c.Property != "" && (p.Document() == nil || p.Item() == nil):
		return nothing, errEditedSince
	case agreed && same(now.chosen, then.chosen):
		return nothing, nil
	case agreed && !c.Overwrote() && !same(now.other, then.other):
		return superseded, nil
	case c.Property != "" && c.Overwrote() && unlisted, !same(now.other, then.other) && !same(now.other, then.chosen):
		return nothing, errEditedSince
	case agreed, c.Property == "" && now.chosen == "" && then.chosen != "":
		return restoring, nil
	case c.Property != "" && same(now.chosen, then.other):
		return restoring, nil
	case c.Property == "" && now.chosen != "" && then.chosen == "":
		return nothing, errEditedSince
	}
	return carrying, nil
}

// present gives what the sides have of a property or, with no name, of the whole record.
func (r *Rules) present(p *Planned, name string) (now choice, agreed bool) {
	if name == "" {
		source, properties := p.texts()
		if p.Item() != nil && len(properties) == 0 {
			properties = json.RawMessage("{}")
		}
		differs := slices.ContainsFunc(p.Facts.Properties, func(fact decide.Property) bool { return !fact.Agreed() })
		return r.choose(string(source), string(properties)), !differs && (p.Document() == nil) == (p.Item() == nil)
	}
	at := slices.IndexFunc(p.sides.Properties, func(property compare.Property) bool { return property.Name == name })
	if at < 0 {
		return choice{}, true
	}
	property := p.sides.Properties[at]
	return r.choose(string(property.Document.Value), string(property.Item.Value)), p.Facts.Properties[at].Agreed()
}

// Resolution is how a record stands to its conflicts. Its plan is the write that puts the chosen values
// back, if it has an action, and its failure is why they cannot be settled.
type Resolution struct {
	*Planned
	// Done says that nothing is left to write.
	Done bool
	// Superseded says that an edit has come after a conflict, and stays.
	Superseded bool
	// Reached says that the record is within the channel's settings.
	Reached bool
}

// Resolution looks at a record that has conflicts.
func (r *Rules) Resolution(o *Observed) Resolution {
	p, conflicts := &Planned{Observed: o, Failure: o.Problem}, r.disputes[o.Locator()]
	if o.ItemID != conflicts[0].ItemID || o.OutOfScope || o.ItemState == decide.ItemEnded {
		if !slices.ContainsFunc(conflicts, func(c ledger.Listed) bool { return !r.Won(c) }) {
			return Resolution{Planned: p, Done: true}
		}
		if _, native := r.scope.NativeLocator(conflicts[0].ItemID); !native && !o.Row.Exists() {
			return Resolution{Planned: p.Fail(errCopyGone)}
		}
		return Resolution{Planned: p.Fail(errNotReached)}
	}
	if p.Failure = cmp.Or(p.Failure, r.compare(p)); p.Failure != nil {
		return Resolution{Planned: p}
	}
	result, err := r.rule(p)
	if err == nil && len(result.restore) > 0 {
		err = r.planRestore(p, result.restore)
	}
	p.Failure = err
	done := err == nil && len(result.restore)+len(result.carry) == 0
	return Resolution{Planned: p, Done: done, Superseded: result.superseded, Reached: true}
}

func (r *Rules) planRestore(p *Planned, values mapping.Object) error {
	whole := values[0].Name == ""
	switch {
	case whole && values[0].Value == nil && r.keepsIndex():
		p.Decision.Action = decide.DeleteDocument
	case whole && values[0].Value == nil:
		p.Decision.Action = decide.DeleteItem
	case whole && p.Role != ledger.Native && (p.Document() == nil || p.Item() == nil):
		return errCopyGone
	case whole && r.keepsIndex():
		p.Decision.Action, p.NewSource = decide.WriteDocument, values[0].Value
	case r.keepsIndex():
		p.Decision.Action, p.NewSource = decide.WriteDocument, patched(p.sides.Fields, p.Shape.DocumentFields(values)).JSON()
	case whole:
		p.Decision.Action, p.NewItem = decide.WriteItem, r.itemWith(p, values[0].Value)
	default:
		p.Decision.Action, p.NewItem = decide.WriteItem, r.itemWith(p, patched(p.sides.ItemProperties, values).JSON())
	}
	if p.Decision.Action.WritesDocument() {
		return p.Index.Writable(p.Decision.Action.Deletes(), false)
	}
	return nil
}

func (r *Rules) itemWith(p *Planned, text json.RawMessage) *mapping.Item {
	item := *cmp.Or(p.Item(), &mapping.Item{
		ID: p.ItemID, Name: p.Locator().ID, Owner: r.config.Channel, Shapes: []string{p.Shape.Name}, Locator: p.Locator(),
	})
	properties, _ := mapping.ParseObject(text) // A side has held them.
	name, formerName := properties.Get(p.Shape.NameProperty), p.sides.ItemProperties.Get(p.Shape.NameProperty)
	if !same(string(name), string(formerName)) {
		item.Name = p.Shape.ItemName(properties, item.Name)
	}
	item.Properties = text
	return &item
}

// Intent is what the log is told before a value is put back.
func (r Resolution) Intent() verify.Entry {
	entry := r.subject()
	if r.Failure == nil {
		action := r.Decision.Action
		entry.Outcome, entry.Written = outcomeOf[action], sideOf(action.WritesDocument(), action.WritesItem())
		entry.Reason = "the value that had lost is put back"
		r.addWhole(&entry)
	}
	return entry
}

// overrule has a record's decision carry what was chosen, and nothing else.
func (r *Rules) overrule(p *Planned) error {
	result, err := r.rule(p)
	if err != nil || len(result.restore) > 0 {
		return cmp.Or(err, errNotRestored)
	}
	whole := slices.Contains(result.carry, "")
	p.Decision = decide.Overrule(p.Decision, p.Facts, r.keepsIndex(), whole, func(i int) bool {
		return i < len(p.sides.Properties) && slices.Contains(result.carry, p.sides.Properties[i].Name)
	})
	return nil
}

// overruleLink writes the entry of a link that has been put back. It is always the loser that had the link.
func (r *Rules) overruleLink(l *PlannedLink, usual decide.Decision) decide.Decision {
	putBack := slices.ContainsFunc(r.request.Conflicts, func(c ledger.Listed) bool {
		return c.Link == l.Link() && !r.Won(c)
	})
	return decide.Overrule(usual, l.Facts, false, putBack && l.Facts.Item == decide.ItemPresent, nil)
}
