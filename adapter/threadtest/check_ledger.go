package threadtest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
)

// lastKey is the greatest key that a ledger can hold.
var lastKey = strings.Repeat("~", thread.MaxKeyLength)

// CheckLedger tries an empty ledger against the contract of [thread.Ledger], and leaves it empty.
// The error has a line for each check that failed, and is nil if all passed. It cannot see whether
// a swap is durable.
func CheckLedger(ctx context.Context, ledger thread.Ledger) error {
	p := &ledgerProbe{ctx: ctx, ledger: ledger}
	empty := func() { conform.Expect(len(p.scan("", lastKey, 1)) == 0, "the ledger must be empty, but has entries") }
	return conform.Run(empty, p.cleanUp, []conform.Check{
		{Name: "swaps", Run: p.checkSwaps},
		{Name: "all or nothing", Run: p.checkAllOrNothing},
		{Name: "order of keys", Run: p.checkOrder},
		{Name: "opaque values", Run: p.checkValues},
		{Name: "large batch", Run: p.checkLargeBatch},
		{Name: "concurrent swaps", Run: p.checkConcurrentSwaps},
		{Name: "concurrent guards", Run: p.checkConcurrentGuards},
	})
}

type ledgerProbe struct {
	ctx    context.Context //nolint:containedctx // A probe lives for one call of CheckLedger.
	ledger thread.Ledger
}

// swapOf takes "" for an absent key.
func swapOf(key, from, to string) thread.Swap {
	return thread.Swap{Key: key, Old: append([]byte(nil), from...), New: append([]byte(nil), to...)}
}

func (p *ledgerProbe) swap(swaps ...thread.Swap) bool {
	swapped, err := p.ledger.CompareAndSwap(p.ctx, swaps)
	conform.Succeed("CompareAndSwap", err)
	return swapped
}

func (p *ledgerProbe) expectSwap(what string, want bool, swaps ...thread.Swap) {
	conform.Expect(p.swap(swaps...) == want, "%s gave %t, want %t", what, !want, want)
}

func (p *ledgerProbe) load(keys ...string) [][]byte {
	values, err := p.ledger.Load(p.ctx, keys)
	answered("Load", len(keys), len(values), err)
	return values
}

func (p *ledgerProbe) expectValues(keys []string, want ...string) {
	for i, got := range p.load(keys...) {
		conform.Expect(string(got) == want[i] && (got == nil) == (want[i] == ""), "Load of %.40q gave %.40q (nil: %t), want %.40q",
			keys[i], got, got == nil, want[i])
	}
}

func (p *ledgerProbe) scan(after, before string, limit int) []thread.Entry {
	entries, err := p.ledger.Scan(p.ctx, thread.Range{After: after, Before: before, Limit: limit})
	conform.Succeed("Scan", err)
	return entries
}

// expectScan is for entries whose values are their keys.
func (p *ledgerProbe) expectScan(after, before string, limit int, want []string) {
	var got []string
	for _, entry := range p.scan(after, before, limit) {
		conform.Expect(string(entry.Value) == entry.Key, "Scan gave %.40q the value %.40q", entry.Key, entry.Value)
		got = append(got, entry.Key)
	}
	conform.Expect(slices.Equal(got, want), "Scan of %d between %.12q and %.12q gave the %d keys %.12q, want the %d keys %.12q",
		limit, after, before, len(got), got[:min(len(got), 30)], len(want), want[:min(len(want), 30)])
}

func (p *ledgerProbe) create(keys []string) {
	swaps := make([]thread.Swap, len(keys))
	for i, key := range keys {
		swaps[i] = swapOf(key, "", key)
	}
	p.expectSwap(fmt.Sprintf("creating %d keys", len(keys)), true, swaps...)
}

func (p *ledgerProbe) cleanUp() {
	var swaps []thread.Swap
	for _, entry := range p.scan("", lastKey, 2*batchSize) {
		swaps = append(swaps, thread.Swap{Key: entry.Key, Old: entry.Value})
	}
	p.expectSwap("deleting every key", true, swaps...)
	p.expectScan("", lastKey, 1, nil)
}

func (p *ledgerProbe) checkSwaps() {
	p.load()
	p.expectSwap("a call without swaps", true)
	p.expectSwap("a guard on an absent key", true, swapOf("key", "", ""))
	p.expectSwap("an update of an absent key", false, swapOf("key", "1", "2"))
	p.expectSwap("a create", true, swapOf("key", "", "1"))
	p.expectSwap("a second create", false, swapOf("key", "", "2"))
	p.expectSwap("an update from another value", false, swapOf("key", "2", "3"))
	p.expectSwap("a delete from another value", false, swapOf("key", "2", ""))
	p.expectSwap("an update", true, swapOf("key", "1", "2"))
	p.expectValues([]string{"absent", "key", "key"}, "", "2", "2")
	p.expectSwap("a delete", true, swapOf("key", "2", ""))
	p.expectValues([]string{"key"}, "")
}

func (p *ledgerProbe) checkAllOrNothing() {
	keys := []string{"a", "b", "c", "guard"}
	p.create(keys[1:])
	writes := []thread.Swap{swapOf("a", "", "1"), swapOf("b", "b", "2"), swapOf("c", "c", "")}
	for _, wrong := range []thread.Swap{
		swapOf("guard", "x", "y"), swapOf("guard", "x", "x"), swapOf("guard", "", ""), swapOf("absent", "x", "x"),
	} {
		p.expectSwap("swaps beside a false condition", false, append(slices.Clone(writes), wrong)...)
		p.expectValues(keys, "", "b", "c", "guard")
	}
	p.expectSwap("swaps beside a true guard", true, append(writes, swapOf("guard", "guard", "guard"))...)
	p.expectValues(keys, "1", "2", "", "guard")
}

func (p *ledgerProbe) checkOrder() {
	keys := []string{"a", "A", "a ", " a", "B", "a-c", "ab", "a/b", "a_b", "a%", "10", "9", "09", "'", `"`, `\`, "{,}", "~", lastKey[1:] + "}"}
	p.create(keys)
	p.expectValues(keys, keys...)
	slices.Sort(keys)
	p.expectScan("", lastKey, batchSize, keys)
	p.expectScan(keys[0], keys[0], batchSize, nil)
	for i := range len(keys) - 4 {
		p.expectScan(keys[i], keys[i+4], batchSize, keys[i+1:i+4])
		p.expectScan(keys[i], lastKey, 2, keys[i+1:i+3])
	}
}

func (p *ledgerProbe) checkValues() {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for _, value := range []string{"\x00", "a", string(bytes.Repeat(everyByte, 1024))} {
		create := swapOf("key", "", value)
		p.expectSwap("a create", true, create)
		copy(create.New, "x")
		copy(p.load("key")[0], "y")
		p.expectValues([]string{"key"}, value)
		p.expectSwap("a delete from a longer value", false, swapOf("key", value+" ", ""))
		p.expectSwap("a delete", true, swapOf("key", value, ""))
	}
}

func (p *ledgerProbe) checkLargeBatch() {
	keys := numbered("batch", batchSize)
	p.create(keys)
	p.expectValues(keys, keys...)
	p.expectScan("", lastKey, batchSize, keys)
}

func (p *ledgerProbe) checkConcurrentSwaps() {
	for round := range 10 {
		old := string(p.load("contested")[0])
		var winners atomic.Int32
		conform.Together(workers, func(worker int) {
			if p.swap(swapOf("contested", old, fmt.Sprint(round, worker))) {
				winners.Add(1)
			}
		})
		conform.Expect(winners.Load() == 1, "%d of %d swaps from one value were made, want 1", winners.Load(), workers)
	}
}

// checkConcurrentGuards has two calls each write the key that the other guards. A store that checks
// a guard without holding it lets both through.
func (p *ledgerProbe) checkConcurrentGuards() {
	for round := range 20 {
		keys := numbered(fmt.Sprint("round", round, "-"), 2)
		old := ""
		if round%2 == 1 {
			old = "present"
			p.expectSwap("a create", true, swapOf(keys[0], "", old), swapOf(keys[1], "", old))
		}
		var winners atomic.Int32
		conform.Together(2, func(worker int) {
			if p.swap(swapOf(keys[worker], old, "taken"), swapOf(keys[1-worker], old, old)) {
				winners.Add(1)
			}
		})
		conform.Expect(winners.Load() == 1, "%d of 2 calls that each guard the other's key were made, want 1", winners.Load())
	}
}
