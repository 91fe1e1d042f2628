package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

// Plan is what a run found when it began.
type Plan struct {
	Run     string
	Request Request
	// Indices holds the listed indices and those with copies. Relations is set if the thread has links.
	Indices   []IndexPlan
	Relations *IndexPlan
	// Delta says that only changes need a look.
	Delta bool
	// FeedCursor is where a delta run reads on in the thread's feed, and where a full run began.
	FeedCursor string
	// LastRun is the run whose own writes the feed may leave out.
	LastRun string
	// NoControl says that the control index is not used: in a mirror, or for want of rights.
	NoControl bool
	// Control is the generation of the control index.
	Control digest.Sum
	// Estimate is roughly how many records there are.
	Estimate int64
	Breaks   Breaks `json:",omitzero"`
}

// IndexPlan is one index of a run.
type IndexPlan struct {
	Name string
	// Shape is that of its native documents, and empty if the index is not listed.
	Shape   string
	Missing bool
	// WasAlias says of a missing one that it was an alias, whose name no index must take.
	WasAlias bool `json:",omitzero"`
	// Known is the number of records with a base.
	Known int64
	// Fingerprints is the sum of those of all its records.
	Fingerprints int64
	// Checkpoint is the index's state at the start, and Changes what a delta run has to read to get there.
	Checkpoint source.Checkpoint
	Changes    []source.Partition
}

// Plan prepares a run. A writing run must hold the lease under its name.
func (e *Engine) Plan(ctx context.Context, run string, request Request) (*Plan, Result, error) {
	plan := &Plan{Run: run, Request: request, NoControl: e.mirror()}
	w, err := e.newWorker(ctx, plan, "plan")
	if err != nil {
		return nil, Result{}, err
	}
	for _, step := range []func(context.Context) error{w.openLedger, e.cluster.Reach, w.planControl, w.planIndices, w.planAliases, w.planDelta} {
		if err := step(ctx); err != nil {
			return nil, w.result, err
		}
	}
	return plan, w.result, nil
}

// openLedger checks that the ledger is this channel's, and picks up after runs that were cut off.
func (w *worker) openLedger(ctx context.Context) error {
	channel, err := w.store.Channel(ctx)
	if err != nil {
		return err
	}
	if channel.Exists() {
		if err := w.checkSettings(ctx, channel.Value); err != nil {
			return err
		}
	}
	if w.last, err = w.store.Position(ctx); err != nil || w.writer == nil {
		return err
	}
	marks, err := w.store.Marks(ctx)
	for i := 0; err == nil && i < len(marks); i++ {
		err = w.writer.TakeIn(ctx, marks[i])
	}
	if err != nil {
		return err
	}
	tx := w.store.Begin()
	channel.Set(tx, state.Channel{Mirror: w.mirror(), ControlIndex: w.ControlIndex, RelationsIndex: w.RelationsIndex})
	return tx.Commit(ctx)
}

func (w *worker) planControl(ctx context.Context) error {
	if w.plan.NoControl {
		return nil
	}
	index, err := w.cluster.Index(ctx, w.ControlIndex)
	if errors.Is(err, eserr.ErrForbidden) && len(w.copyIndices) == 0 && w.request.Operation != Reset {
		w.plan.NoControl = true
		w.warn(ctx, "the control index %q may not be read, so other channels' copies cannot be told from native documents", w.ControlIndex)
		return nil
	}
	if err != nil || index.Missing() {
		return err
	}
	w.plan.Control = index.Generation(w.ControlIndex)
	if len(w.copyIndices) > 0 && w.request.Operation != Reset {
		return nil
	}
	// A ledger that knows of no copies may have been lost.
	if err := w.cluster.Refresh(ctx, w.ControlIndex); err != nil {
		return err
	}
	names, err := w.control.Indices(ctx, w.Channel)
	for i := 0; err == nil && i < len(names); i++ {
		if _, known := w.copyIndices[names[i]]; !known {
			err = w.useForCopies(ctx, names[i], "")
		}
	}
	return err
}

// listedIndices gives the shape of each index that the channel lists, with patterns expanded.
func (w *worker) listedIndices(ctx context.Context) (map[string]string, error) {
	listed := map[string]string{}
	for _, binding := range w.Indices {
		if binding.IsExclusion() {
			continue
		}
		if !binding.IsPattern() {
			listed[binding.Index] = cmp.Or(binding.Shape, binding.Index)
			continue
		}
		names, filtered, err := w.cluster.Expand(ctx, binding.Index, w.Indices)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, w.reserved)
		if len(names) == 0 {
			w.warn(ctx, "no index matches %q", binding.Index)
		}
		for _, name := range filtered {
			w.warn(ctx, "%q reaches index %q only through a filtered alias, and ignores it: list that alias by name", binding.Index, name)
		}
		for _, name := range names {
			shape, _ := w.Indices.ShapeOf(name)
			listed[name] = cmp.Or(shape, listed[name], binding.Shape, name)
		}
	}
	return listed, nil
}

func (w *worker) planIndices(ctx context.Context) error {
	shapes, err := w.listedIndices(ctx)
	if err != nil {
		return err
	}
	for name := range w.copyIndices {
		if _, listed := shapes[name]; !listed && (w.holdsCopies(name) || w.request.Operation == Reset) {
			shapes[name] = ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		index, err := w.planIndex(ctx, name, shapes[name])
		if err != nil {
			return err
		}
		w.plan.Indices = append(w.plan.Indices, index)
	}
	if w.Linker == nil {
		return nil
	}
	relations, err := w.planIndex(ctx, w.RelationsIndex, "")
	if errors.Is(err, eserr.ErrForbidden) {
		w.warn(ctx, "the relations index %q may not be read, so links are left out", w.RelationsIndex)
		return nil
	}
	w.plan.Relations = &relations
	return err
}

func (w *worker) planIndex(ctx context.Context, name, shape string) (IndexPlan, error) {
	index, err := w.cluster.Index(ctx, name)
	if err != nil {
		return IndexPlan{}, err
	}
	plan := IndexPlan{Name: name, Shape: shape, Missing: index.Missing()}
	if err := index.Readable(); err != nil || plan.Missing {
		return plan, err
	}
	plan.Checkpoint, err = w.cluster.Reader.CheckpointAfter(ctx, name, w.last.Covering(name))
	return plan, err
}

// planAliases remembers which of the channel's names are aliases.
func (w *worker) planAliases(ctx context.Context) error {
	stored, err := w.store.Aliases(ctx)
	if err != nil {
		return err
	}
	plans, aliases := w.plan.everyIndex(), setOf(stored.Value)
	if !w.plan.NoControl {
		plans = append(plans, &IndexPlan{Name: w.ControlIndex})
	}
	for _, plan := range plans {
		switch index, err := w.cluster.Index(ctx, plan.Name); {
		case err != nil:
			return err
		case index.Missing():
			plan.WasAlias = aliases[plan.Name]
		case index.IsAlias():
			aliases[plan.Name] = true
		default:
			delete(aliases, plan.Name)
		}
	}
	names := slices.Sorted(maps.Keys(aliases))
	if w.writer == nil || slices.Equal(names, stored.Value) {
		return nil
	}
	tx := w.store.Begin()
	stored.Set(tx, names)
	return tx.Commit(ctx)
}

// everyIndex lists the plans of the indices and of the relations index.
func (p *Plan) everyIndex() []*IndexPlan {
	indices := make([]*IndexPlan, 0, len(p.Indices)+1)
	for i := range p.Indices {
		indices = append(indices, &p.Indices[i])
	}
	if p.Relations != nil {
		indices = append(indices, p.Relations)
	}
	return indices
}

func (p *Plan) index(name string) (IndexPlan, bool) {
	at, found := slices.BinarySearchFunc(p.Indices, name, func(index IndexPlan, name string) int { return cmp.Compare(index.Name, name) })
	switch {
	case found:
		return p.Indices[at], true
	case p.Relations != nil && p.Relations.Name == name:
		return *p.Relations, true
	}
	return IndexPlan{}, false
}

// listedShape is the shape of an index's native documents, and empty if it is not listed.
func (p *Plan) listedShape(name string) string {
	index, _ := p.index(name)
	return index.Shape
}
