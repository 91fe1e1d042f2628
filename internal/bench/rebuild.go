package main

import (
	"context"
	"errors"

	"github.com/esthread/esthread/internal/bench/task"
)

// The works of a rebuild, which has as many products as the other suites have documents.
const (
	loadBeforeRebuild = "first load, before a rebuild"
	rebuilding        = "rebuild"
	besideRebuild     = "following, beside a rebuild"
	duringRebuild     = "during a rebuild"
)

func (b *bench) rebuild(ctx context.Context, products int) error {
	return b.rebuildAt(ctx, "", products)
}

func (b *bench) rebuildScale(ctx context.Context, products int) error {
	if b.round == 0 {
		return nil
	}
	return b.rebuildAt(ctx, atTenTimes, 10*products)
}

// rebuildAt has another process rebuild the index, while one follows and probes are committed.
func (b *bench) rebuildAt(ctx context.Context, size string, products int) error {
	return b.inShop(ctx, ours, size, liveOptions{products: products}, func(t *trial, ctx context.Context) error {
		if err := t.loadFirst(ctx, loadBeforeRebuild); err != nil {
			return err
		}
		return t.withFollower(ctx, besideRebuild, "follow", func(ctx context.Context, f *follower) error {
			if err := f.await(task.CaughtUp); err != nil {
				return err
			}
			_, err := t.noteLag(ctx, duringRebuild, often, func(ctx context.Context) error {
				err := t.measure(label{rebuilding + size, ours}, func(work task.Task) (usage task.Usage, err error) {
					work.Name = "rebuild"
					usage, _, err = perform[struct{}](ctx, b, followerPrograms[ours], work)
					return usage, err
				})
				// The follower's return is part of it.
				return errors.Join(err, f.await(task.CaughtUp))
			})
			return errors.Join(err, f.await(task.CaughtUp))
		})
	})
}
