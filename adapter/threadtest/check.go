package threadtest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// Host is a store under test, with the ways to edit it behind the channel's back.
type Host struct {
	// Channel is the name of the channel whose view Thread is.
	Channel string
	// Thread must be empty. Whichever of [thread.Thread], [thread.Linker] and [thread.Feed] it also
	// implements are checked too. A reader alone need only keep ids and properties, as for a mirror.
	Thread thread.Reader

	// Put creates or replaces an item, and Delete deletes one that exists. Both are required.
	Put    func(ctx context.Context, item mapping.Item) error
	Delete func(ctx context.Context, id string) error
	// Subscribe and Unsubscribe start and end the channel's subscription to an item of another owner.
	// Nil means that the host has no subscriptions.
	Subscribe   func(ctx context.Context, id string) error
	Unsubscribe func(ctx context.Context, id string) error
	// PutLate is Put in a transaction that calls wait after its writes and before its commit. With
	// it, the feed is checked for a late commit. Other calls may block meanwhile.
	PutLate func(ctx context.Context, item mapping.Item, wait func()) error

	_ struct{}
}

// CheckThread tries a host's thread against the contract of package thread. The error has a line
// for each check that failed, and is nil if all passed. The checks delete the items that they make.
func CheckThread(ctx context.Context, host Host) error {
	if host.Channel == "" || host.Thread == nil || host.Put == nil || host.Delete == nil {
		return fmt.Errorf("%w: a Host needs Channel, Thread, Put and Delete", eserr.ErrInvalid)
	}
	if (host.Subscribe == nil) != (host.Unsubscribe == nil) {
		return fmt.Errorf("%w: a Host needs both Subscribe and Unsubscribe, or neither", eserr.ErrInvalid)
	}
	p := &threadProbe{ctx: ctx, host: host}
	p.writer, _ = host.Thread.(thread.Thread)
	p.linker, _ = host.Thread.(thread.Linker)
	p.feed, _ = host.Thread.(thread.Feed)
	writes, links, feed, subscribes := p.writer != nil, p.linker != nil, p.feed != nil, host.Subscribe != nil
	empty := func() { expect(len(p.list(pageSize, nil)) == 0, "the thread must be empty, but lists items") }
	return runChecks(empty, p.cleanUp, []check{
		{"lookups", true, p.checkLookups},
		{"listing", true, p.checkListing},
		{"listing during writes", true, p.checkListingDuringWrites},
		{"awkward ids", true, p.checkAwkwardIDs},
		{"exact values", true, p.checkExactValues},
		{"versions", true, p.checkVersions},
		{"results belong to the caller", true, p.checkResultsAreCopies},
		{"subscriptions", subscribes, p.checkSubscriptions},
		{"conditions", writes, p.checkConditions},
		{"stored items", writes, p.checkStoredItems},
		{"large batch", writes, p.checkLargeBatch},
		{"concurrent writes", writes, p.checkConcurrentWrites},
		{"writes to unseen items", writes && subscribes, p.checkUnseenWrites},
		{"links", links, p.checkLinks},
		{"links of deleted items", links, p.checkLinksOfDeletedItems},
		{"links of unseen items", links && subscribes, p.checkUnseenLinks},
		{"feed", feed, p.checkFeed},
		{"origins", feed && writes, p.checkOrigins},
		{"feed of links", feed && links, p.checkFeedOfLinks},
		{"feed of subscriptions", feed && subscribes, p.checkFeedOfSubscriptions},
		{"foreign cursor", feed, p.checkForeignCursor},
		{"feed during writes", feed, p.checkFeedDuringWrites},
		{"late commit", feed && host.PutLate != nil, p.checkLateCommit},
	})
}

type check struct {
	name    string
	applies bool
	run     func()
}

func runChecks(requireEmpty, cleanUp func(), checks []check) error {
	if err := attempt(requireEmpty); err != nil {
		return err
	}
	var failures []error
	for _, check := range checks {
		if !check.applies {
			continue
		}
		if err := attempt(check.run); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", check.name, err))
		}
		// What is left over would fail the later checks for no fault of theirs.
		if err := attempt(cleanUp); err != nil {
			return errors.Join(append(failures, fmt.Errorf("cleaning up after %s: %w", check.name, err))...)
		}
	}
	return errors.Join(failures...)
}

// failure ends a check by a panic, so that each reads as a plain list of steps.
type failure struct{ cause error }

func attempt(run func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case failure:
			err = recovered.cause
		default:
			panic(recovered)
		}
	}()
	run()
	return nil
}

func expect(holds bool, format string, values ...any) {
	if !holds {
		panic(failure{fmt.Errorf(format, values...)})
	}
}

func succeed(call string, err error) { expect(err == nil, "%s: %w", call, err) }

func answered(call string, asked, answers int, err error) {
	succeed(call, err)
	expect(answers == asked, "%s gave %d answers to %d questions", call, answers, asked)
}

// together runs count calls at once, and fails as the first of them does.
func together(count int, run func(worker int)) {
	var group sync.WaitGroup
	failures := make([]error, count)
	start := make(chan struct{})
	for worker := range count {
		group.Go(func() {
			<-start
			failures[worker] = attempt(func() { run(worker) })
		})
	}
	close(start)
	group.Wait()
	for _, err := range failures {
		expect(err == nil, "%w", err)
	}
}
