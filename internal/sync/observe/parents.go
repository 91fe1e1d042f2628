package observe

import (
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
)

// Parents gives each child of a join field that is about to get a parent the routing of that parent.
func Parents(ctx context.Context, s *step.Step, planned []*reconcile.Planned) ([]*reconcile.Planned, error) {
	const mostGenerations = 16
	type child struct {
		position int
		ancestor string
	}
	var children []child
	for i, p := range planned {
		if parent := p.NewParent(); parent != "" {
			children = append(children, child{i, parent})
		}
	}
	routed := slices.Clone(planned)
	for generation := 0; generation < mostGenerations && len(children) > 0; generation++ {
		found, err := s.Cluster.Find(ctx, lists.Map(children, func(c child) side.Query {
			return side.Query{Index: routed[c.position].Index, ID: c.ancestor}
		}), side.NoSource)
		if err != nil {
			return nil, err
		}
		lookups, err := s.Thread.Get(ctx, lists.Map(children, func(c child) string { return c.ancestor }))
		if err != nil {
			return nil, err
		}
		for i, c := range children {
			item := lookups[c.ancestor].Item
			routed[c.position], children[i].ancestor = routed[c.position].RoutedBy(c.ancestor, found[i], item)
		}
		children = lists.Keep(children, func(c child) bool { return c.ancestor != "" })
	}
	for _, c := range children {
		circle := errors.New("it has no routing, because its parents form a circle")
		routed[c.position] = routed[c.position].Fail(circle)
	}
	return routed, nil
}
