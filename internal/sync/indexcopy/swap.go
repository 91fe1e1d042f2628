package indexcopy

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/side"
)

// A swap loses no acknowledged write, because of this order:
//
//  1. While applications write, everything is compared, and what they change meanwhile is copied and compared.
//  2. The ledger notes the swap. The source's writes are blocked, and those under way end.
//  3. The last changes are copied and compared, and both sides are counted.
//  4. If the source is still blocked and has had no further write, the aliases move in one step.
//
// The old index stays blocked: a write that had found it through the alias just before must fail, not be lost.
// After any failure before that, or at the start of the next run, the block is lifted. The swap's token is taken
// away first, so that a request which is still on its way can no longer move the aliases.

const (
	writeBlock    = "index.blocks.write"
	finalPipeline = "index.final_pipeline"
	// tidyLimit is how long lifting a block may outlast the copy's context.
	tidyLimit = 30 * time.Second
)

var null = json.RawMessage("null")

func (c *copier) checkSwap(ctx context.Context, source, target *side.Index) error {
	if c.Swap == "" {
		return nil
	}
	alias, err := c.from.Resolve(ctx, c.Swap)
	switch {
	case err != nil:
		return err
	case !c.OneCluster:
		return invalid("a swap needs both indices on one cluster")
	case source.Only() == "" || source.Partial():
		return invalid("a swap needs a source that is one index, copied whole: with no query and no filter")
	case source.DropsFields():
		return invalid("%q keeps fields out of _source, which a swap would lose", source.Name)
	case target.IsStream() || target.IsAlias():
		return invalid("a swap needs a target that is an index, and %q is not", target.Name)
	case alias.Missing():
		return invalid("there is no alias %q; those of the source are %q", c.Swap, source.Aliases())
	case alias.Only() != source.Only():
		return invalid("%q has to lead to %q alone, and leads to %q", c.Swap, source.Only(), alias.Concrete())
	case !alias.IsAlias() && !c.TakeOver:
		return invalid("%q is an index, and has to be deleted for an alias to take its name, so there is no way "+
			"back; if that is intended, set TakeOver (--take-over)", c.Swap)
	}
	writes, err := countWrites(ctx, c.from, source.Only())
	if err == nil && writes == nil {
		err = fmt.Errorf("%w: a swap has to count the writes to %q (privilege monitor)", eserr.ErrForbidden, source.Only())
	}
	return err
}

// Unfinished says what a swap that was cut off may have left, and how to end that.
func Unfinished(noted *ledger.Swap) string {
	return fmt.Sprintf("writes to %q may be blocked by a swap: run the copy again or, unless %q has moved, "+
		"send PUT /%[1]s/_settings {%[3]q:null}", noted.From, noted.Alias, writeBlock)
}

func tokenPrefix(target string) string { return target + "-swap-" }

func (c *copier) aliases(noted *ledger.Swap) side.Swap {
	return side.Swap{Name: noted.Alias, From: noted.From, To: c.to.Name, Token: noted.Token}
}

// resumeSwap ends one that was cut off, and reports whether the copy is over.
func (c *copier) resumeSwap(ctx context.Context) (over bool, _ error) {
	if noted := c.state.Value.Swap; noted != nil && !noted.Done {
		if err := c.endSwap(ctx); err != nil {
			return false, err
		}
	}
	noted := c.state.Value.Swap
	if noted == nil {
		return false, nil
	}
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil || !c.owns(target) {
		return false, err // With a new target, the copy begins anew.
	}
	if swapped, _ := c.from.Swapped(ctx, c.aliases(noted)); swapped && c.Swap == noted.Alias {
		c.sheet.Warn(ctx, "%q already leads to %q", noted.Alias, target.Name)
		return true, nil
	}
	return false, invalid("%q has had the writes to %q since a swap, which a copy would undo: "+
		"delete it, or copy to another index", target.Name, noted.Alias)
}

func (c *copier) swap(ctx context.Context) error {
	if err := c.closeIn(ctx); err != nil {
		return err
	}
	source, err := c.source(ctx)
	if err != nil {
		return err
	}
	token := tokenPrefix(c.to.Name) + strings.ToLower(rand.Text()[:8])
	noted := &ledger.Swap{Alias: c.Swap, From: source.Only(), Token: token}
	if err := c.warnOfPipelines(ctx, noted.From); err != nil {
		return err
	}
	noted.WasBlocked, err = c.blocked(ctx, noted.From)
	if err != nil {
		return err
	}
	if err := c.save(ctx, func(state *ledger.CopyState) { state.Swap = noted }); err != nil {
		return err
	}
	failure := c.from.Arm(ctx, c.aliases(noted))
	if failure == nil {
		failure = c.withinBlockLimit(ctx, func(ctx context.Context) error { return c.swapBlocked(ctx, noted, source) })
	}

	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	if err := c.endSwap(tidying); err != nil {
		return errors.Join(failure, fmt.Errorf("%s: %w", Unfinished(noted), err))
	}
	if c.state.Value.Swap == nil {
		return failure
	}
	return nil
}

func (c *copier) withinBlockLimit(ctx context.Context, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.BlockLimit)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: the swap would block writes for longer than BlockLimit (--block-limit), which is %v",
			eserr.ErrTooLarge, c.BlockLimit)
	}
	return err
}

// closeIn compares everything, and then catches up until few changes are left.
func (c *copier) closeIn(ctx context.Context) error {
	const mostRounds, few = 10, 500
	if _, err := c.compare(ctx, nil); err != nil {
		return err
	}
	for range mostRounds {
		changes, _, err := c.round(ctx)
		if err != nil || changes < few {
			return err
		}
	}
	return nil
}

// round copies what has changed, and compares that. It counts those, and the ones that have changed again.
func (c *copier) round(ctx context.Context) (changes int, moved int64, _ error) {
	c.written.begin()
	err := c.catchUp(ctx)
	ids, all := c.written.end()
	if err != nil || len(ids) == 0 {
		return 0, 0, err
	}
	changes = len(ids)
	if !all {
		ids = nil
	}
	moved, err = c.compare(ctx, ids)
	return changes, moved, err
}

// compare fails on a difference in what has not changed since it was copied. It counts what has.
func (c *copier) compare(ctx context.Context, ids []string) (moved int64, _ error) {
	c.written.firstDiffering = ""
	result, err := c.session.Run(ctx, plan.Request{Operation: plan.Verify, IDs: ids}, run.Hooks{Observer: c.Observer})
	found := result.Records
	if differing := found.Different + found.OnlyInIndex + found.OnlyInThread; err == nil && differing > 0 {
		err = fmt.Errorf("%w: the indices differ in %d of their documents, so %q stays as it is; the first is %s",
			eserr.ErrPartial, differing, c.Swap, c.written.firstDiffering)
	}
	return found.Skipped, err
}

func (c *copier) blocked(ctx context.Context, concrete string) (bool, error) {
	described, err := c.from.Describe(ctx, concrete)
	return string(object(described[concrete].Settings).Get(writeBlock)) == `"true"`, err
}

func (c *copier) swapBlocked(ctx context.Context, noted *ledger.Swap, source *side.Index) error {
	if err := c.from.BlockWrites(ctx, noted.From); err != nil {
		return err
	}
	before, err := countWrites(ctx, c.from, noted.From)
	if err != nil {
		return err
	}
	_, moved, err := c.round(ctx)
	if err != nil {
		return err
	}
	originals, fromErr := c.from.Reader.Count(ctx, c.from.Scan(noted.From, side.NoSource))
	copies, toErr := c.to.Reader.Count(ctx, c.to.Scan(c.to.Name, side.NoSource))
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if originals != copies {
		return fmt.Errorf("%w: %q has %d documents and %q has %d, so %q stays as it is",
			eserr.ErrPartial, noted.From, originals, c.to.Name, copies, noted.Alias)
	}
	if err := c.makeHeir(ctx, source); err != nil {
		return err
	}
	return c.from.Swap(ctx, c.aliases(noted), func() error {
		after, countErr := countWrites(ctx, c.from, noted.From)
		blocked, blockErr := c.blocked(ctx, noted.From)
		if err := cmp.Or(countErr, blockErr, c.session.Store().CheckFence(ctx)); err != nil {
			return err
		}
		if !blocked || moved > 0 || !reflect.DeepEqual(before, after) {
			return fmt.Errorf("%w: the block on %q was lifted, so %q stays as it is",
				eserr.ErrIndexChanged, noted.From, noted.Alias)
		}
		return nil
	})
}

// makeHeir gives the target what it is to have only once it serves in the source's place.
func (c *copier) makeHeir(ctx context.Context, source *side.Index) error {
	pipeline, _ := json.Marshal(c.state.Value.FinalPipeline)
	return c.setInheritance(ctx, source, pipeline)
}

func (c *copier) disinherit(ctx context.Context) error { return c.setInheritance(ctx, nil, null) }

func (c *copier) setInheritance(ctx context.Context, source *side.Index, pipeline json.RawMessage) error {
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil || !c.owns(target) {
		return err
	}
	if c.state.Value.FinalPipeline != "" {
		if err := c.to.Set(ctx, target.Name, finalPipeline, pipeline); err != nil {
			return err
		}
	}
	return c.to.NoteSuccession(ctx, target, source)
}

// warnOfPipelines names those that applications' writes go through now, and will not after the swap.
func (c *copier) warnOfPipelines(ctx context.Context, from string) error {
	old, oldErr := c.from.Describe(ctx, from)
	next, nextErr := c.to.Describe(ctx, c.to.Name)
	for _, setting := range []string{"index.default_pipeline", finalPipeline} {
		name := object(old[from].Settings).Get(setting)
		inherited := setting == finalPipeline && c.state.Value.FinalPipeline != ""
		if name != nil && object(next[c.to.Name].Settings).Get(setting) == nil && !inherited {
			c.sheet.Warn(ctx, "%q has no %s, so writes after the swap skip the pipeline %s", c.to.Name, setting, name)
		}
	}
	return cmp.Or(oldErr, nextErr)
}

// endSwap notes that the aliases have moved, or else lifts the block.
func (c *copier) endSwap(ctx context.Context) error {
	noted := c.state.Value.Swap
	// If the user may not remove the token, it was never added.
	if err := c.from.Disarm(ctx, c.aliases(noted)); err != nil && !errors.Is(err, eserr.ErrForbidden) {
		return err
	}
	swapped, err := c.hasSwapped(ctx, noted)
	if err == nil && !swapped {
		err = c.undoSwap(ctx, noted)
	}
	if err != nil {
		return err
	}
	return c.save(ctx, func(state *ledger.CopyState) {
		state.Swap = nil
		if swapped {
			state.Swap = &ledger.Swap{Alias: noted.Alias, From: noted.From, Done: true}
		}
	})
}

func (c *copier) undoSwap(ctx context.Context, noted *ledger.Swap) error {
	// A later run may be at its own swap. Without the ledger, the applications come first.
	if err := c.session.Store().CheckFence(ctx); errors.Is(err, eserr.ErrBusy) {
		return err
	}
	if !noted.WasBlocked {
		if err := c.from.Set(ctx, noted.From, writeBlock, null); err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
			return err
		}
	}
	return c.disinherit(ctx)
}

// hasSwapped is false also where someone has removed the alias, or moved it elsewhere.
func (c *copier) hasSwapped(ctx context.Context, noted *ledger.Swap) (bool, error) {
	swapped, err := c.from.Swapped(ctx, c.aliases(noted))
	if errors.Is(err, eserr.ErrIndexChanged) || errors.Is(err, eserr.ErrIndexNotFound) {
		return false, nil
	}
	return swapped, err
}
