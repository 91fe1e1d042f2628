// Package run carries out whole operations. An operation is a plan, stages of parts, and a finish. A
// session takes those steps in one process, and package shared across several.
package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// Session is a channel's connections and, while it holds that, its lease. It can serve one run after
// another, from one goroutine.
type Session struct {
	sides step.Sides
	// holder is the name under which it holds the lease, and empty while it does not.
	holder string
	// freshBatch is the size of the next batch of fresh changes.
	freshBatch int
}

// Open sends no request.
func Open(config plan.Config) (*Session, error) {
	sides, err := step.Connect(config)
	return &Session{sides: sides}, err
}

func newName() string {
	const length = 10
	return rand.Text()[:length]
}

// Observer is told of a run's totals after each batch, and once it has finished.
type Observer func(p *plan.Plan, stage plan.Stage, total report.Result)

// Hooks let a caller look on. Both are optional.
type Hooks struct {
	Observer Observer
	// Interlude is called once the run is planned, and then as a [pipeline.Interlude].
	Interlude func(ctx context.Context, p *plan.Plan, land pipeline.Land) error
}

func (h Hooks) tell(p *plan.Plan, stage plan.Stage, total report.Result) {
	if h.Observer != nil {
		h.Observer(p, stage, total)
	}
}

// Sides gives the connections.
func (s *Session) Sides() step.Sides { return s.sides }

// Store is the channel's ledger, which is fenced while the session holds the lease.
func (s *Session) Store() *ledger.Store {
	store := ledger.New(s.sides.Config.Ledger, s.sides.Config.Channel)
	if s.holder == "" {
		return store
	}
	return store.Fenced(s.holder)
}

// Run carries out an operation, and holds the lease meanwhile if it needs that and the session does not
// have it. With an error it returns the totals so far.
func (s *Session) Run(ctx context.Context, request plan.Request, hooks Hooks) (total report.Result, err error) {
	if s.holder != "" || !request.Writes() {
		return s.carryOut(ctx, request, hooks)
	}
	err = s.Hold(ctx, string(request.Name()), func(ctx context.Context) (err error) {
		total, err = s.carryOut(ctx, request, hooks)
		return err
	})
	return total, err
}

func (s *Session) carryOut(ctx context.Context, request plan.Request, hooks Hooks) (report.Result, error) {
	s.sides.Cluster.Forget()
	r, err := step.Join(ctx, s.sides, &plan.Plan{Run: newName(), Request: request}, s.holder, nil)
	if err != nil {
		return report.Result{}, err
	}
	total, err := Plan(ctx, r)
	if err == nil && hooks.Interlude != nil {
		err = hooks.Interlude(ctx, r.Plan, pipeline.NothingUnderWay)
	}
	if err != nil {
		return total, err
	}
	var stage plan.Stage
	for _, stage = range r.Plan.Stages() {
		total, err = carryOutStage(ctx, r, stage, total, hooks)
		if err != nil {
			return total, err
		}
	}
	total, err = Finish(ctx, r, total)
	if err == nil || errors.Is(err, eserr.ErrPartial) {
		hooks.tell(r.Plan, stage, total)
	}
	return total, err
}

// carryOutStage adds a stage's account to the totals of those before it.
func carryOutStage(
	ctx context.Context, r *step.Run, stage plan.Stage, total report.Result, hooks Hooks,
) (report.Result, error) {
	parts, err := Parts(ctx, r, stage, total)
	if err != nil {
		return total, err
	}
	return carryOutParts(ctx, r, parts, total, hooks)
}

func carryOutParts(
	ctx context.Context, r *step.Run, parts []plan.Part, total report.Result, hooks Hooks,
) (report.Result, error) {
	var options pipeline.Options
	if hooks.Interlude != nil {
		options.Interlude = func(ctx context.Context, land pipeline.Land) error {
			return hooks.Interlude(ctx, r.Plan, land)
		}
	}
	for _, part := range parts {
		options.Report = func(result report.Result) { hooks.tell(r.Plan, part.Stage, total.Plus(result)) }
		progress, err := pipeline.Run(ctx, r, part, options)
		total = total.Plus(progress.Result)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Hold keeps the lease while work lasts, across any number of runs. Should the lease be lost, the work's
// context ends.
func (s *Session) Hold(ctx context.Context, purpose string, work func(context.Context) error) error {
	config, holder, store := s.sides.Config, newName(), s.Store()
	if err := store.Acquire(ctx, holder, purpose, config.Lease); err != nil {
		return err
	}
	s.holder, store = holder, store.Fenced(holder)
	held, stop := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { stop(KeepLease(held, store, config.Lease)) })
	defer func() {
		s.holder = ""
		stop(nil)
		renewer.Wait()
		graceful, cancel := step.WithGrace(ctx)
		defer cancel()
		if err := store.Release(graceful); err != nil && !errors.Is(err, eserr.ErrBusy) {
			config.Logger.WarnContext(graceful, "the lease was not released, and will expire", "error", err)
		}
	}()
	err := work(held)
	if cause := context.Cause(held); err != nil && errors.Is(cause, eserr.ErrBusy) {
		return cause
	}
	return err
}

// KeepLease renews a fenced store's lease until ctx ends, and fails only if the lease is lost.
func KeepLease(ctx context.Context, store *ledger.Store, lease time.Duration) error {
	const renewalsPerLease = 4
	ticker := time.NewTicker(cmp.Or(lease/renewalsPerLease, 1))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// Any other failure can wait for the next tick: the fence keeps a lapsed lease harmless.
		if err := store.Renew(ctx, lease); errors.Is(err, eserr.ErrBusy) {
			return err
		}
	}
}
