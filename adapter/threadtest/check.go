package threadtest

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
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

	_ [0]func()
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
	empty := func() { conform.Expect(len(p.list(pageSize, nil)) == 0, "the thread must be empty, but lists items") }
	return conform.Run(empty, p.cleanUp, []conform.Check{
		{Name: "lookups", Run: p.checkLookups},
		{Name: "listing", Run: p.checkListing},
		{Name: "listing during writes", Run: p.checkListingDuringWrites},
		{Name: "awkward ids", Run: p.checkAwkwardIDs},
		{Name: "exact values", Run: p.checkExactValues},
		{Name: "versions", Run: p.checkVersions},
		{Name: "results belong to the caller", Run: p.checkResultsAreCopies},
		{Name: "subscriptions", Skip: !subscribes, Run: p.checkSubscriptions},
		{Name: "conditions", Skip: !writes, Run: p.checkConditions},
		{Name: "stored items", Skip: !writes, Run: p.checkStoredItems},
		{Name: "large batch", Skip: !writes, Run: p.checkLargeBatch},
		{Name: "concurrent writes", Skip: !writes, Run: p.checkConcurrentWrites},
		{Name: "writes to unseen items", Skip: !writes || !subscribes, Run: p.checkUnseenWrites},
		{Name: "links", Skip: !links, Run: p.checkLinks},
		{Name: "links of deleted items", Skip: !links, Run: p.checkLinksOfDeletedItems},
		{Name: "links of unseen items", Skip: !links || !subscribes, Run: p.checkUnseenLinks},
		{Name: "feed", Skip: !feed, Run: p.checkFeed},
		{Name: "origins", Skip: !feed || !writes, Run: p.checkOrigins},
		{Name: "feed of links", Skip: !feed || !links, Run: p.checkFeedOfLinks},
		{Name: "feed of subscriptions", Skip: !feed || !subscribes, Run: p.checkFeedOfSubscriptions},
		{Name: "foreign cursor", Skip: !feed, Run: p.checkForeignCursor},
		{Name: "feed during writes", Skip: !feed, Run: p.checkFeedDuringWrites},
		{Name: "late commit", Skip: !feed || host.PutLate == nil, Run: p.checkLateCommit},
	})
}

func answered(call string, asked, answers int, err error) {
	conform.Succeed(call, err)
	conform.Expect(answers == asked, "%s gave %d answers to %d questions", call, answers, asked)
}
