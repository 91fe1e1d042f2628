package threadtest

import (
	"fmt"
	"sync/atomic"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/mapping"
)

var outcomeNames = map[thread.Outcome]string{thread.Applied: "Applied", thread.Stale: "Stale", thread.Rejected: "Rejected"}

func expectOutcome(what string, got thread.Result, want thread.Outcome) {
	conform.Expect(got.Outcome == want, "%s is %q, want %q (reason: %q)", what, outcomeNames[got.Outcome], outcomeNames[want], got.Reason)
	conform.Expect(want != thread.Rejected || got.Reason != "", "%s is Rejected without a reason", what)
}

func (p *threadProbe) apply(changes ...thread.Change) []thread.Result {
	results, err := p.writer.Apply(p.ctx, thread.ApplyRequest{Changes: changes})
	answered("Apply", len(changes), len(results), err)
	return results
}

func (p *threadProbe) expectChange(what string, before, after *mapping.Item, want thread.Outcome) mapping.Item {
	result := p.apply(thread.Change{Before: before, After: after})[0]
	expectOutcome(what, result, want)
	return result.Item
}

func (p *threadProbe) checkConditions() {
	one, two, three := p.item("guarded", 1), p.item("guarded", 2), p.item("guarded", 3)
	p.apply()
	created := p.expectChange("a create", nil, &one, thread.Applied)
	p.expectChange("a create of an id that exists", nil, &two, thread.Stale)
	p.expectStored(one)

	two.Version = created.Version
	updated := p.expectChange("an update", &created, &two, thread.Applied)
	p.expectChange("an update from an old state", &created, &three, thread.Stale)
	p.expectChange("a delete from an old state", &created, nil, thread.Stale)
	p.expectStored(two)

	p.put(three)
	p.expectChange("an update after the host's own edit", &updated, &one, thread.Stale)
	current := p.read(one.ID)
	p.expectChange("a delete", &current, nil, thread.Applied)
	p.expectChange("an update of a deleted item", &current, &one, thread.Stale)
	p.expectChange("a second delete", &current, nil, thread.Stale)
	p.expectStatus(one.ID, thread.Deleted)

	p.expectChange("a create of a deleted id", nil, &one, thread.Applied)
	if created.Version != "" {
		p.expectChange("an update from before a delete and create", &created, &two, thread.Stale)
	}
	p.expectStored(one)
}

func (p *threadProbe) checkStoredItems() {
	want := p.item("stored/é ?", 0)
	want.Shapes = []string{"zebra", "Apple, pie", "100%"}
	want.Name = `<Näme> "quoted"`
	want.Locator = mapping.Locator{Index: "an-index", ID: "a/b #1"}
	want.Properties = []byte(exactProperties)
	given := clone(want)
	stored := p.expectChange("a create", nil, &given, thread.Applied)
	p.expectExact("Apply", stored, want)
	scribble(given)
	scribble(stored)
	current := p.read(want.ID)
	p.expectExact("Get", current, want)
	conform.Expect(stored.Version == current.Version, "Apply gave the version %q and Get %q", stored.Version, current.Version)

	bare := p.item(want.ID, 0)
	bare.Name, bare.Properties = "", nil
	p.expectChange("an update", &current, &bare, thread.Applied)
	p.expectStored(bare)
}

func (p *threadProbe) checkLargeBatch() {
	ids := numbered("batch", batchSize)
	const taken = batchSize / 2
	p.put(p.item(ids[taken], taken))
	changes := make([]thread.Change, len(ids))
	for i, id := range ids {
		changes[i].After = new(p.item(id, i))
	}
	for i, result := range p.apply(changes...) {
		if i == taken {
			expectOutcome("a create of an id that exists, among others", result, thread.Stale)
			continue
		}
		expectOutcome(fmt.Sprintf("create %d of a batch", i), result, thread.Applied)
		p.expectSame("Apply", result.Item, *changes[i].After)
	}
	p.expectListed(batchSize/2, ids...)
	for i, lookup := range p.get(ids...) {
		p.expectSame("Get", lookup.Item, *changes[i].After)
		changes[i] = thread.Change{Before: &lookup.Item}
	}
	for i, result := range p.apply(changes...) {
		expectOutcome(fmt.Sprintf("delete %d of a batch", i), result, thread.Applied)
	}
	p.expectListed(batchSize)
}

func (p *threadProbe) checkConcurrentWrites() {
	var before *mapping.Item
	for round := range 10 {
		var winners atomic.Int32
		var winner atomic.Pointer[mapping.Item]
		conform.Together(workers, func(worker int) {
			after := p.item("contested", round*workers+worker)
			if p.apply(thread.Change{Before: before, After: &after})[0].Outcome == thread.Applied {
				winners.Add(1)
				winner.Store(&after)
			}
		})
		conform.Expect(winners.Load() == 1, "%d of %d writes from one state were applied, want 1", winners.Load(), workers)
		p.expectStored(*winner.Load())
		before = new(p.read("contested"))
	}
}

func (p *threadProbe) checkUnseenWrites() {
	edited, other := p.foreignItem("unseen", 2), p.foreignItem("unseen", 3)
	p.put(p.foreignItem("unseen", 1))
	p.expectChange("a create over an item that the channel does not see", nil, &other, thread.Stale)
	p.subscribe(edited.ID)
	seen := p.expectChange("an update of a subscribed item", new(p.read(edited.ID)), &edited, thread.Applied)
	p.unsubscribe(edited.ID)
	p.expectChange("an update after the subscription ended", &seen, &other, thread.Stale)
	p.expectChange("a delete after the subscription ended", &seen, nil, thread.Stale)
	p.subscribe(edited.ID)
	p.expectStored(edited)
	p.unsubscribe(edited.ID)
}
