package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// stoppable is the plan of a record or of a link.
type stoppable[P any] interface {
	Postpone() P
	Fail(error) P
}

// guardDelete puts a delete off until the mass-delete guard knows of them all, or applies its verdict.
// A dry run has no later stage, and counts it at once.
func guardDelete[P stoppable[P]](s *step.Step, index string, planned P) P {
	switch {
	case s.Request.Operation == plan.Reset, s.Request.Resolves(), s.Part.DeletesAtOnce:
	case !s.Part.Stage.Deletes():
		s.Sheet.Update(func(r *report.Result) { r.Doomed[index]++ })
		if s.Request.Writes() {
			return planned.Postpone()
		}
	case s.Part.HoldDeletes != "":
		return planned.Fail(errors.New(s.Part.HoldDeletes))
	}
	return planned
}

// guarded gives the plans after the guards against a wrong thread or wrong settings have seen their deletes.
func guarded(ctx context.Context, s *step.Step, planned []*reconcile.Planned) ([]*reconcile.Planned, error) {
	planned = slices.Clone(planned)
	for i, p := range planned {
		// A mirror may delete what it finds, so the guard counts that as known.
		if s.Config.Mirror() && p.Document() != nil && p.Row.Base == nil && !s.Plan.Visited(p.Row.Run) {
			s.Sheet.Update(func(r *report.Result) { r.Adopted[p.Index.Name]++ })
		}
		if !p.Action().Deletes() {
			continue
		}
		if isHeld(s, p) {
			planned[i] = p.Hold(step.DeletesHeld(p.Called().Index))
			continue
		}
		p = guardDelete(s, p.Index.Name, p)
		mistyped, err := mayBeMistyped(ctx, s, p)
		if err != nil {
			return nil, err
		}
		if mistyped {
			p = p.Fail(fmt.Errorf("no item has the shape %q that its index is listed with, so it is not deleted; "+
				"if that is intended, set AllowMassDelete (--allow-mass-delete)", p.Shape.Name))
		}
		planned[i] = p
	}
	return planned, nil
}

// isHeld reports a delete that a follower's guard has refused, in this run or in an earlier one.
func isHeld(s *step.Step, p *reconcile.Planned) bool {
	if p.Row.Held() {
		return s.Request.KeepsHeld(p.Index.Name)
	}
	return s.Part.Stage.Deletes() && s.Part.HoldLasts
}

// mayBeMistyped reports a mirror's delete whose only ground is a shape that no item has, and that the
// document was never mirrored under.
func mayBeMistyped(ctx context.Context, s *step.Step, p *reconcile.Planned) (bool, error) {
	shape := p.Shape.Name
	mirroredAsSuch := p.Row.Base != nil && p.Row.Shape == shape
	if !p.Action().Deletes() || !s.Config.Mirror() || s.Request.AllowMassDelete || mirroredAsSuch {
		return false, nil
	}
	inUse, err := s.ShapeInUse(shape, func() (bool, error) { return discover.AnyItemHas(ctx, s, shape) })
	return !inUse, err
}
