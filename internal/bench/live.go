package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/internal/pgtest"
)

// The processes of a follower.
const (
	firstLoad = "first load"
	following = "following"
	repairing = "repairing"
)

// liveOptions are the flags of the live suites.
type liveOptions struct {
	products int
	loadTime time.Duration
	parts    []part
}

// trial is one contender's turn with a shop of its own.
type trial struct {
	*bench
	liveOptions

	contender string
	// size ends the names of the works.
	size string
	db   *sql.DB
	// probes counts those that were committed.
	probes int
	// unchecked are the readings since the index was last compared with the query.
	unchecked readings
}

func (b *bench) live(ctx context.Context, products int) (failures error) {
	if b.round == 0 {
		return b.warmUpLive(ctx, products)
	}
	// A contender that cannot run does not cost the others their turn.
	err := inTurn(b, []string{ours, floor, pgsync}, func(contender string) error {
		failures = errors.Join(failures, b.try(ctx, contender, "", b.liveFlags))
		return ctx.Err()
	})
	return errors.Join(failures, err)
}

// liveScale shows whether the follower's memory grows with the shop.
func (b *bench) liveScale(ctx context.Context, products int) error {
	if b.round == 0 {
		return nil
	}
	return b.try(ctx, ours, atTenTimes, liveOptions{10 * products, b.liveFlags.loadTime, []part{heavyPart}})
}

func (b *bench) warmUpLive(ctx context.Context, products int) error {
	brief := liveOptions{products, max(b.liveFlags.loadTime/2, time.Second), []part{heavyPart}}
	return errors.Join(b.try(ctx, ours, "", brief), b.try(ctx, floor, "", brief))
}

func (b *bench) try(ctx context.Context, contender, size string, o liveOptions) error {
	if contender == pgsync {
		return b.inShop(ctx, contender, size, o, (*trial).runPGSync)
	}
	return b.inShop(ctx, contender, size, o, (*trial).runFollower)
}

func (b *bench) inShop(ctx context.Context, contender, size string, o liveOptions, run func(*trial, context.Context) error) (err error) {
	if !b.runsContender(contender) {
		return nil
	}
	address, drop, err := pgtest.Durable(ctx)
	if err != nil {
		return err
	}
	b.postgres = address
	defer func() { b.postgres, err = "", errors.Join(err, drop()) }()
	db, err := sql.Open("pgx", address)
	if err != nil {
		return err
	}
	defer db.Close()
	t := &trial{bench: b, liveOptions: o, contender: contender, size: size, db: db}
	return b.inScratch(ctx,
		func() error { return shop.Create(ctx, db, o.products) },
		func() error { return run(t, ctx) })
}

func (t *trial) loadFirst(ctx context.Context, name string) error {
	return t.measure(label{name + t.size, t.contender}, func(work task.Task) (task.Usage, error) {
		work.Name = "load"
		usage, _, err := perform[struct{}](ctx, t.bench, followerPrograms[t.contender], work)
		if err != nil {
			return usage, err
		}
		return usage, t.check(ctx)
	})
}

// runFollower is the trial of esthread or the floor.
func (t *trial) runFollower(ctx context.Context) error {
	err := t.loadFirst(ctx, firstLoad)
	if err == nil && t.wants(quietPart, idlePart, renamePart, steadyPart, heavyPart) {
		err = t.withFollower(ctx, following, "follow", t.follow)
	}
	// After the check of the rest, since a repair would put right what the follower had missed.
	if err == nil && t.wants(repairPart) && t.contender == ours {
		err = t.withFollower(ctx, repairing, "repair", t.lagDuringRepair)
	}
	if err == nil && t.wants(capturePart) {
		err = t.costOfCapture(ctx)
		t.keepReadings()
	}
	return err
}

// withFollower keeps the cost of the process and the readings, if the index ends up right.
func (t *trial) withFollower(ctx context.Context, work, name string, use func(context.Context, *follower) error) error {
	return t.measure(label{work + t.size, t.contender}, func(order task.Task) (task.Usage, error) {
		order.Name, order.Profile = name, ""
		f, err := t.startFollower(ctx, followerPrograms[t.contender], order)
		if err != nil {
			return task.Usage{}, err
		}
		err = use(ctx, f)
		usage, stopErr := f.stop()
		if err := errors.Join(err, stopErr); err != nil {
			return usage, err
		}
		if err = t.check(ctx); err == nil {
			t.keepReadings()
		}
		return usage, err
	})
}

func (t *trial) wants(anyOf ...part) bool {
	return slices.ContainsFunc(anyOf, func(p part) bool { return slices.Contains(t.parts, p) })
}

func (t *trial) note(work string, of quantity, value float64) {
	if t.round > 0 {
		t.unchecked = append(t.unchecked, observation{label{work + t.size, t.contender}, of, value})
		fmt.Fprintf(os.Stderr, "run %d: %s, %s: %s: %s\n", t.round, work+t.size, t.contender, of.name, figure{value}.format(of.decimals))
	}
}

func (t *trial) keepReadings() {
	t.readings, t.unchecked = append(t.readings, t.unchecked...), nil
}
