package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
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

// misrouted says why the pair's document cannot be where its item wants it, if it is not.
func (p *pair) misrouted() error {
	document := p.document()
	if document == nil || p.routing == "" || !p.index.Sharded() || cmp.Or(document.Place.Routing, p.locator().ID) == p.routing {
		return nil
	}
	return fmt.Errorf("the document has the routing %q and needs %q: to move it, delete it and run a hard refresh before any publish",
		document.Place.Routing, p.routing)
}

// parentIn is the id of the document that these fields are a child of, or empty.
func parentIn(fields mapping.Object, index *cluster.Index) string {
	var join struct{ Parent json.RawMessage }
	if json.Unmarshal(fields.Get(index.JoinField()), &join) != nil {
		return ""
	}
	parent, _ := routingText(join.Parent) // The server says what is wrong with it.
	return parent
}

// routeChildren gives each child of a join field that is about to get a parent the routing of that parent.
func (w *worker) routeChildren(ctx context.Context, pairs []*pair) error {
	ancestors := map[*pair]string{}
	pairs = only(pairs, func(p *pair) bool {
		if p.err != nil || p.newSource == nil || p.routing != "" || p.index.JoinField() == "" {
			return false
		}
		fields, _ := mapping.ParseObject(p.newSource)
		ancestors[p] = parentIn(fields, p.index)
		return ancestors[p] != "" && (p.decision.Action == decide.CreateDocument || ancestors[p] != parentIn(p.sides.Fields, p.index))
	})
	const mostGenerations = 16
	for generation := 0; generation < mostGenerations && len(pairs) > 0; generation++ {
		if err := w.climb(ctx, pairs, ancestors); err != nil {
			return err
		}
		pairs = only(pairs, func(p *pair) bool { return p.routing == "" && p.err == nil })
	}
	for _, p := range pairs {
		p.err = errors.New("it has no routing, because its parents form a circle")
	}
	return nil
}

// climb takes each pair's routing from its ancestor, or moves on to that ancestor's parent. An ancestor
// that has no document yet will go where its item says.
func (w *worker) climb(ctx context.Context, pairs []*pair, ancestors map[*pair]string) error {
	queries, ids := make([]cluster.Query, len(pairs)), make([]string, len(pairs))
	for i, p := range pairs {
		queries[i], ids[i] = cluster.Query{Index: p.index, ID: ancestors[p]}, ancestors[p]
	}
	found, err := w.cluster.Find(ctx, queries, cluster.NoSource)
	if err != nil {
		return err
	}
	lookups, err := w.lookUp(ctx, ids)
	if err != nil {
		return err
	}
	for i, p := range pairs {
		properties, _ := mapping.ParseObject(lookups[ids[i]].Item.Properties)
		own, _ := routingText(properties.Get(mapping.RoutingProperty))
		ancestors[p] = parentIn(p.shape.DocumentFields(p.shape.ItemProperties(properties)), p.index)
		switch {
		case len(found[i].Documents) > 0:
			p.routing = cmp.Or(found[i].Documents[0].Place.Routing, ids[i])
		case own != "" || ancestors[p] == "":
			p.routing = cmp.Or(own, ids[i])
		}
		p.err = cmp.Or(found[i].Err, p.misrouted())
	}
	return nil
}
