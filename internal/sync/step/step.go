// Package step has what one step of a run works with: both sides, the ledger, the rules and the account.
// A step is the plan, one part of a stage, or the finish.
package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
)

// Sides is a channel's connections. It is safe for concurrent use, and can serve one run after another.
type Sides struct {
	Config  *plan.Config
	Cluster *side.Cluster
	Thread  *side.Thread
	// Target holds the items in place of the thread, if the channel is a copy.
	Target *side.Target
	// Meter counts what is read from both.
	Meter *side.Meter
}

// Connect sends no request.
func Connect(config plan.Config) (Sides, error) {
	meter := new(side.Meter)
	cluster, clusterErr := side.NewCluster(&config, meter)
	target, targetErr := side.NewTarget(config, meter)
	sides := Sides{Config: &config, Cluster: cluster, Thread: side.NewThread(&config, meter), Target: target, Meter: meter}
	return sides, cmp.Or(clusterErr, targetErr)
}

// Run is what the steps of a run share in one process.
type Run struct {
	Sides
	Plan    *plan.Plan
	Request plan.Request
	Scope   *plan.Scope
	// Store is fenced or, in a run that changes nothing, drops its commits.
	Store *ledger.Store

	// FollowerLags says that a verify has waited in vain for a follower, and so does not again.
	FollowerLags atomic.Bool

	mu sync.Mutex
	// shapesInUse says of the shapes that were looked for whether any item has them.
	shapesInUse map[string]bool
}

// Join takes up a run, under the name of the lease's holder. The indices that were used for copies come
// from the ledger unless they are given.
func Join(ctx context.Context, sides Sides, p *plan.Plan, holder string, copyShapes map[string]string) (*Run, error) {
	store := ledger.New(sides.Config.Ledger, sides.Config.Channel)
	r := &Run{Sides: sides, Plan: p, Request: p.Request, Store: store.ReadOnly(), shapesInUse: map[string]bool{}}
	if p.Request.Writes() {
		r.Store = store.Fenced(holder)
	}
	r.Scope = plan.NewScope(sides.Config, p, copyShapes)
	if copyShapes != nil {
		return r, nil
	}
	cells, err := store.CopyIndices(ctx)
	for _, cell := range cells {
		r.Scope.AddCopyShapes(map[string]string{cell.Value.Index: cell.Value.Shape})
	}
	return r, err
}

// ShapeInUse asks find once in a run whether any item has a shape.
func (r *Run) ShapeInUse(shape string, find func() (bool, error)) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if inUse, known := r.shapesInUse[shape]; known {
		return inUse, nil
	}
	inUse, err := find()
	if err == nil {
		r.shapesInUse[shape] = inUse
	}
	return inUse, err
}

// Step belongs to one goroutine.
type Step struct {
	*Run
	Part   plan.Part
	Sheet  *report.Sheet
	Writer *ledger.Writer
	Rules  *reconcile.Rules
	// OnCommit, unless nil, adds to each commit of a batch. It is given the account with that batch in it.
	OnCommit func(*ledger.Tx, report.Result)
	// abreast is how many batches may be under way at once, this step's included.
	abreast int
}

// Resumable reports whether a journal follows the step's commits, so that another attempt can take it up.
func (s *Step) Resumable() bool { return s.OnCommit != nil }

// Open begins a step, or resumes it with its result so far.
func (r *Run) Open(ctx context.Context, part plan.Part, from report.Result) (*Step, error) {
	s := &Step{Run: r, Part: part, Sheet: report.NewSheet(r.Config, r.Request, from), abreast: 1}
	var (
		marks reconcile.Marks
		err   error
	)
	if !r.Request.Writes() {
		marks, err = r.survivingMarks(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.Rules = reconcile.NewRules(r.Config, r.Plan, r.Scope, marks)
	return s, s.openWriter(ctx)
}

// Lane is one of so many steps that work side by side, on different records of this step's part, and add
// to its account.
func (s *Step) Lane(ctx context.Context, number, abreast int) (*Step, error) {
	lane := &Step{Run: s.Run, Part: s.Part, Sheet: s.Sheet, abreast: abreast, Rules: s.Rules.Clone()}
	lane.Part.Name = fmt.Sprintf("%s lane %d", s.Part.Name, number)
	return lane, lane.openWriter(ctx)
}

func (s *Step) openWriter(ctx context.Context) error {
	writer, err := s.Store.Writer(ctx, s.Part.Name)
	if err != nil {
		return err
	}
	s.Writer = writer
	if !writer.Mark.Exists() {
		return nil
	}
	return s.TakeIn(ctx, writer.Mark)
}

// Witness has tx store the present position of the thread's feed, if it has one.
func (s *Step) Witness(ctx context.Context, tx *ledger.Tx) error {
	if s.Part.Stage == plan.Fresh {
		return nil // A follower stores its own cursor, which is all but the present.
	}
	present, err := s.Thread.Present(ctx)
	if err == nil && s.Config.Feed != nil {
		s.Writer.Witness.Set(tx, present)
	}
	return err
}

// Due reports whether an unsettled record or link is this stage's to deal with.
func (s *Step) Due(run string, doomed bool) bool {
	if s.Part.Stage.Deletes() {
		return doomed && s.Plan.Visited(run)
	}
	return !s.Plan.Visited(run)
}

// gracePeriod is how long work that is under way may outlast its context. Cutting a write off would
// leave its mark, and so turn a clean stop into conflicts.
const gracePeriod = 2 * time.Second

// WithGrace gives a context that ends a little after its parent.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return outlast(ctx, gracePeriod)
}

// WithGrace is for a batch. Those that are abreast may take turns at the store, so there is a period for each.
func (s *Step) WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return outlast(ctx, time.Duration(s.abreast)*gracePeriod)
}

func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return graceful, func() { stop(); cancel() }
}

// contention is for parts of one stage that meet at a ledger entry, as two entries of one link do.
var contention = retry.Policy{Retries: 8, Delay: 5 * time.Millisecond}

// RetryContended repeats work whose commit has lost to another part's.
func RetryContended(ctx context.Context, work func() error) error {
	return contention.Do(ctx, func(err error) bool { return errors.Is(err, ledger.ErrContended) }, work)
}
