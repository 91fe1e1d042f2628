package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
)

// planner fills in a run's plan.
type planner struct {
	*step.Step
	// last is how far the ledger knew both sides when the run began.
	last    ledger.Position
	tallies ledger.Tallies
}

// Plan fills in the plan of a run, which must hold the lease if it writes.
func Plan(ctx context.Context, r *step.Run) (report.Result, error) {
	r.Plan.NoControl, r.Plan.Copy = r.Config.OneWay(), r.Config.Copy != nil
	s, err := r.Open(ctx, plan.Part{Name: "plan"}, report.Result{})
	if err != nil {
		return report.Result{}, err
	}
	p := &planner{Step: s}
	for _, next := range []func(context.Context) error{
		p.openLedger, r.Cluster.Reach, p.planControl, p.planIndices, p.planAliases, p.planDelta,
	} {
		if err := next(ctx); err != nil {
			return s.Sheet.Result(), err
		}
	}
	return s.Sheet.Result(), nil
}

// openLedger checks that the ledger is this channel's, and picks up after runs that were cut off.
func (p *planner) openLedger(ctx context.Context) error {
	channel, err := p.Store.Channel(ctx)
	if err == nil && channel.Exists() {
		err = p.checkSettings(ctx, channel.Value)
	}
	if err != nil {
		return err
	}
	p.last, err = p.Store.Position(ctx)
	if err != nil || !p.Request.Writes() {
		return err
	}
	marks, err := p.Store.Marks(ctx)
	if err != nil {
		return err
	}
	for _, mark := range marks {
		if err := p.TakeIn(ctx, mark); err != nil {
			return err
		}
	}
	tx := p.Store.Begin()
	channel.Set(tx, ledger.Channel{
		Mirror: p.Config.Mirror(), ControlIndex: p.Config.ControlIndex, RelationsIndex: p.Config.RelationsIndex,
	})
	return tx.Commit(ctx)
}

// ErrOtherSettings matches the refusal of settings that do not fit the channel's ledger, as does [eserr.ErrInvalid].
var ErrOtherSettings = fmt.Errorf("%w", eserr.ErrInvalid)

// checkSettings refuses settings under which the ledger would be misread. In another relations index,
// for one, every known link would look deleted.
func (p *planner) checkSettings(ctx context.Context, stored ledger.Channel) error {
	config := p.Config
	if stored.Dropping {
		return fmt.Errorf("%w: channel %q was dropped halfway: drop it again", ErrOtherSettings, config.Channel)
	}
	if stored.Mirror != config.Mirror() {
		was := "a two-way channel, not a mirror,"
		if stored.Mirror {
			was = "a mirror"
		}
		return fmt.Errorf("%w: channel %q was first run as %s and cannot change: run it so, or give this one another name",
			ErrOtherSettings, config.Channel, was)
	}
	moved := func(kind, was, now string) error {
		return fmt.Errorf("%w: channel %q has made entries in the %s index %q, so it cannot use %q: "+
			"keep the name, as an alias if the index has moved", ErrOtherSettings, config.Channel, kind, was, now)
	}
	if stored.ControlIndex != config.ControlIndex && p.knowsOfCopies() {
		return moved("control", stored.ControlIndex, config.ControlIndex)
	}
	if stored.RelationsIndex == config.RelationsIndex {
		return nil
	}
	tallies, err := p.Store.Tallies(ctx)
	if err == nil && tallies[ledger.Tally{Kind: ledger.LinkBases}] > 0 {
		return moved("relations", stored.RelationsIndex, config.RelationsIndex)
	}
	return err
}

func (p *planner) knowsOfCopies() bool { return len(p.Scope.CopyShapes()) > 0 }

func (p *planner) planControl(ctx context.Context) error {
	if p.Plan.NoControl {
		return nil
	}
	name, resetting := p.Config.ControlIndex, p.Request.Operation == plan.Reset
	index, err := p.Cluster.Index(ctx, name)
	if errors.Is(err, eserr.ErrForbidden) && !p.knowsOfCopies() && !resetting {
		p.Plan.NoControl = true
		p.Sheet.Warn(ctx, "the control index %q may not be read, "+
			"so other channels' copies cannot be told from native documents", name)
		return nil
	}
	if err != nil || index.Missing() {
		return err
	}
	p.Plan.Control = index.Generation(name)
	if p.knowsOfCopies() && !resetting {
		return nil
	}
	// A ledger that knows of no copies may have been lost.
	if err := p.Cluster.Refresh(ctx, name); err != nil {
		return err
	}
	withCopies, err := p.Cluster.Control.Indices(ctx, p.Config.Channel)
	for _, name := range withCopies {
		if _, known := p.Scope.CopyShape(name); !known && err == nil {
			err = p.UseForCopies(ctx, name, "")
		}
	}
	return err
}

// listedIndices gives the shape of each index that the channel lists, with patterns expanded.
func (p *planner) listedIndices(ctx context.Context) (map[string]string, error) {
	listed := map[string]string{}
	for _, binding := range p.Config.Indices {
		if binding.IsExclusion() {
			continue
		}
		// All that a copy's source stands for has one set of ids, as behind an alias.
		if !binding.IsPattern() || p.Plan.Copy {
			listed[binding.Index] = cmp.Or(binding.Shape, binding.Index)
			continue
		}
		names, filtered, err := p.Cluster.Expand(ctx, binding.Index, p.Config.Indices)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, p.Config.Reserved)
		if len(names) == 0 {
			p.Sheet.Warn(ctx, "no index matches %q", binding.Index)
		}
		for _, name := range filtered {
			p.Sheet.Warn(ctx, "%q reaches index %q only through a filtered alias, and ignores it: list that alias by name",
				binding.Index, name)
		}
		for _, name := range names {
			shape, _ := p.Config.Indices.ShapeOf(name)
			listed[name] = cmp.Or(shape, listed[name], binding.Shape, name)
		}
	}
	return listed, nil
}

func (p *planner) planIndices(ctx context.Context) error {
	shapes, err := p.listedIndices(ctx)
	if err != nil {
		return err
	}
	for name := range p.Scope.CopyShapes() {
		if _, listed := shapes[name]; !listed && (p.Scope.HoldsCopies(name) || p.Request.Operation == plan.Reset) {
			shapes[name] = ""
		}
	}
	indices, err := p.withGenerations(ctx, shapes)
	if err != nil {
		return err
	}
	for _, named := range indices {
		index, err := p.planIndex(ctx, named)
		if err != nil {
			return err
		}
		p.Plan.Indices = append(p.Plan.Indices, index)
	}
	if p.Config.Linker == nil {
		return nil
	}
	index, err := p.planIndex(ctx, plan.Index{Name: p.Config.RelationsIndex})
	if errors.Is(err, eserr.ErrForbidden) {
		p.Sheet.Warn(ctx, "the relations index %q may not be read, so links are left out", p.Config.RelationsIndex)
		return nil
	}
	p.Plan.Relations = &index
	return err
}

// planIndex adds to an index what the cluster says of it.
func (p *planner) planIndex(ctx context.Context, planned plan.Index) (plan.Index, error) {
	index, err := p.Cluster.Index(ctx, planned.Name)
	if err != nil {
		return plan.Index{}, err
	}
	planned.Missing = index.Missing()
	if err := index.Readable(); err != nil || planned.Missing {
		return planned, err
	}
	planned.Checkpoint, err = p.Cluster.Reader.CheckpointAfter(ctx, index.Name, p.last.Covering(index.Name))
	planned.Unwritten = err == nil && side.Unwritten(planned.Checkpoint)
	return planned, err
}

// planAliases remembers which of the channel's names are aliases.
func (p *planner) planAliases(ctx context.Context) error {
	stored, err := p.Store.Aliases(ctx)
	if err != nil {
		return err
	}
	all, aliases := p.Plan.EveryIndex(), lists.Set(stored.Value)
	if !p.Plan.NoControl {
		all = append(all, &plan.Index{Name: p.Config.ControlIndex})
	}
	for _, planned := range all {
		name := cmp.Or(planned.Listed, planned.Name)
		switch index, err := p.Cluster.Index(ctx, name); {
		case err != nil:
			return err
		case index.Missing():
			_, declared := p.Config.Declared[name]
			planned.WasAlias = aliases[name] && !declared
		case index.IsAlias():
			aliases[name] = true
		default:
			delete(aliases, name)
		}
	}
	tx := p.Store.Begin()
	if names := lists.SortedKeys(aliases); !slices.Equal(names, stored.Value) {
		stored.Set(tx, names)
	}
	return tx.Commit(ctx)
}
