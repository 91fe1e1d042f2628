package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// Observer is told of a run's totals after each batch, and once it has finished.
type Observer func(plan *Plan, stage Stage, total Result)

// Run carries out a whole operation in this process. With an error it returns the totals so far.
func (e *Engine) Run(ctx context.Context, request Request, observe Observer) (total Result, err error) {
	const idLength = 10
	run := rand.Text()[:idLength]
	if request.writes() {
		if err := e.store.Acquire(ctx, run, string(request.Operation), e.Lease); err != nil {
			return total, err
		}
		var release func()
		ctx, release = e.holdLease(ctx, run)
		defer func() {
			if cause := context.Cause(ctx); err != nil && errors.Is(cause, eserr.ErrBusy) {
				err = cause
			}
			release()
		}()
	}
	plan, total, err := e.Plan(ctx, run, request)
	if err != nil {
		return total, err
	}
	var stage Stage
	for _, stage = range plan.Stages() {
		parts, err := e.Parts(ctx, plan, stage, total)
		if err != nil {
			return total, err
		}
		for _, part := range parts {
			progress, err := e.RunPart(ctx, plan, part, Progress{}, func(progress Progress) {
				observe(plan, stage, total.Plus(progress.Result))
			})
			if total = total.Plus(progress.Result); err != nil {
				return total, err
			}
		}
	}
	if total, err = e.Finish(ctx, plan, total); err == nil || errors.Is(err, eserr.ErrPartial) {
		observe(plan, stage, total)
	}
	return total, err
}

// holdLease renews the lease until release is called, and ends the context if the lease is lost.
func (e *Engine) holdLease(ctx context.Context, run string) (held context.Context, release func()) {
	store := e.store.Fenced(run)
	held, stop := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		if err := keepLease(held, store, e.Lease); err != nil {
			stop(err)
		}
	})
	return held, func() {
		stop(nil)
		renewer.Wait()
		graceful, cancel := withGrace(ctx)
		defer cancel()
		if err := store.Release(graceful); err != nil && !errors.Is(err, eserr.ErrBusy) {
			e.Logger.WarnContext(graceful, "the lease was not released, and will expire", "error", err)
		}
	}
}

// keepLease renews a fenced store's lease until ctx ends, and fails only if the lease is lost.
func keepLease(ctx context.Context, store *state.Store, lease time.Duration) error {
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
