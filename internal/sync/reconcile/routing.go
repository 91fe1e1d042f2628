package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// routingText reads a routing or a parent's id. It is empty for null and for no value.
func routingText(value json.RawMessage) (string, error) {
	var text string
	if len(value) == 0 || json.Unmarshal(value, &text) == nil {
		return text, nil
	}
	var number json.Number
	if json.Unmarshal(value, &number) != nil {
		return "", fmt.Errorf("the routing %.60s is neither text nor a number", value)
	}
	return number.String(), nil
}

func (p *Planned) readRouting() (err error) {
	p.Routing, err = routingText(p.sides.ItemProperties.Get(mapping.RoutingProperty))
	return err
}

func (p *Planned) asksForAnotherRouting() bool {
	document := p.Document()
	return document != nil && p.Routing != "" && cmp.Or(document.Place.Routing, p.Locator().ID) != p.Routing
}

// misrouted says why the document cannot be where its item wants it, if it is not.
func (p *Planned) misrouted() error {
	if !p.asksForAnotherRouting() || !p.Index.Sharded() {
		return nil
	}
	return fmt.Errorf("the document has the routing %q and needs %q: "+
		"to move it, delete it and run a hard refresh before any publish", p.Document().Place.Routing, p.Routing)
}

// parentIn is the id of the document that these fields are a child of, or empty.
func (p *Planned) parentIn(fields mapping.Object) string {
	var join struct{ Parent json.RawMessage }
	if json.Unmarshal(fields.Get(p.Index.JoinField()), &join) != nil {
		return ""
	}
	parent, _ := routingText(join.Parent) // The server says what is wrong with it.
	return parent
}

// NewParent is the id of the parent that a write gives a child of a join field, if it needs its routing.
func (p *Planned) NewParent() string {
	if p.Failure != nil || p.NewSource == nil || p.Routing != "" || p.Index.JoinField() == "" {
		return ""
	}
	fields, _ := mapping.ParseObject(p.NewSource)
	parent := p.parentIn(fields)
	if p.Decision.Action != decide.CreateDocument && parent == p.parentIn(p.sides.Fields) {
		return ""
	}
	return parent
}

// RoutedBy is the plan with the routing of an ancestor or, if that leaves it open, the next one to ask.
// An ancestor that has no document yet will go where its item says.
func (p Planned) RoutedBy(id string, found side.Found, item mapping.Item) (routed *Planned, next string) {
	properties, _ := mapping.ParseObject(item.Properties)
	own, _ := routingText(properties.Get(mapping.RoutingProperty))
	next = p.parentIn(p.Shape.DocumentFields(p.Shape.ItemProperties(properties)))
	switch {
	case len(found.Documents) > 0:
		p.Routing = cmp.Or(found.Documents[0].Place.Routing, id)
	case own != "" || next == "":
		p.Routing = cmp.Or(own, id)
	}
	p.Failure = cmp.Or(found.Err, p.misrouted())
	if p.Routing != "" || p.Failure != nil {
		next = ""
	}
	return &p, next
}
