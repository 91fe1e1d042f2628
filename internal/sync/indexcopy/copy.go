// Package indexcopy copies one index into another, and compares two.
//
// A copy is a channel whose thread is the target: see [side.Target]. So the engine finds the source's changes
// and deletes, resumes and guards as it does for any index. This package adds what concerns whole indices:
// making the target, refusing a wrong one, and the swap.
package indexcopy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ask"
	"github.com/esthread/esthread/internal/sync/follow"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/value/digest"
)

// Request is a copy's options.
type Request struct {
	// Schema, unless nil, is the body that makes the target. The source gives a part that it lacks.
	Schema                                   json.RawMessage
	Merge, Follow, TakeOver, AllowMassDelete bool
	// Swap is an alias, and BlockLimit the longest that its writes may be blocked.
	Swap       string
	BlockLimit time.Duration
	// OneCluster says that both sides are known to be on the same.
	OneCluster bool
	Observer   run.Observer
}

// followPause is the time between the runs of a copy that follows.
const followPause = time.Second

// copier is a copy under way.
type copier struct {
	Request
	sides
	state *ledger.Cell[ledger.CopyState]
	// written is the item log. last is the account of the last run.
	written *writtenIDs
	last    report.Result
	// fullReason is that of the first run that compared everything.
	fullReason string
}

// sides is what a copy and a diff both work with.
type sides struct {
	session *run.Session
	config  *plan.Config
	from    *side.Cluster
	to      *side.Target
	sheet   *report.Sheet
}

func connect(config plan.Config, operation plan.Operation) (sides, error) {
	session, err := run.Open(config)
	all := session.Sides()
	sheet := report.NewSheet(all.Config, plan.Request{Operation: operation}, report.Result{})
	return sides{session: session, config: all.Config, from: all.Cluster, to: all.Target, sheet: sheet}, err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", eserr.ErrInvalid, fmt.Sprintf(format, args...))
}

// readable looks up an index whose documents are to be read.
func readable(ctx context.Context, cluster *side.Cluster, name string) (*side.Index, error) {
	index, err := cluster.Resolve(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case index.Missing():
		return nil, fmt.Errorf("%q: %w", name, eserr.ErrIndexNotFound)
	}
	return index, index.Readable()
}

// source also refuses a choice of type that is missing or wrong.
func (s sides) source(ctx context.Context) (*side.Index, error) {
	index, err := readable(ctx, s.from, s.config.Copy.Source)
	if err != nil {
		return nil, err
	}
	if chosen := s.config.Copy.Type; chosen != "" {
		return index, index.RequireType(chosen)
	}
	if types := index.Types(); len(types) > 1 {
		return nil, invalid("%q has the types %q, and an index can now have only one: choose it with Type (--type)",
			index.Name, types)
	}
	return index, nil
}

// Channel names a copy's part of the ledger, so that the same copy finds it again by whatever URL.
func Channel(ctx context.Context, config plan.Config) (string, error) {
	s, err := connect(config, plan.Copying)
	if err != nil {
		return "", err
	}
	from, err := s.from.Server(ctx)
	if err != nil {
		return "", err
	}
	to, err := s.to.Server(ctx)
	clusters := digest.Bytes([]byte(from.Cluster + " " + to.Cluster)).String()[:6]
	return fmt.Sprintf("copy %s to %s %s", config.Copy.Source, config.Copy.Target, clusters), err
}

// Copy makes the target equal to the source.
func Copy(ctx context.Context, config plan.Config, request Request) (report.Result, error) {
	c := &copier{Request: request, written: &writtenIDs{next: config.Log}}
	if request.Swap != "" {
		config.Log = c.written
	}
	config.Logger = follow.SayOnce(config.Logger)
	var err error
	c.sides, err = connect(config, plan.Copying)
	if err != nil {
		return report.Result{}, err
	}
	// A killed copy may have left writes blocked, so its lease is waited out.
	patience, began := time.Now().Add(config.Lease+time.Second), false
	err = ask.Until(ctx, config.Logger, "the last copy's lease to end", func() (bool, error) {
		err := c.session.Hold(ctx, string(plan.Copying), func(ctx context.Context) error {
			began = true
			return c.work(ctx)
		})
		if !began && errors.Is(err, eserr.ErrBusy) && time.Now().Before(patience) {
			return false, nil
		}
		return true, err
	})
	// What was left alone, or failed, is the same in each run.
	total := c.sheet.Result().Plus(report.Naming(c.last.Failed))
	total.Records.Unchanged, total.Records.Failed = c.last.Records.Unchanged, c.last.Records.Failed
	total.Records.Skipped, total.FullReason = c.last.Records.Skipped, c.fullReason
	return total, err
}

func (c *copier) work(ctx context.Context) (err error) {
	c.state, err = c.session.Store().Copy(ctx)
	if err != nil {
		return err
	}
	if done, err := c.resumeSwap(ctx); done || err != nil {
		return err
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	if c.Follow {
		err = c.follow(ctx)
	} else {
		err = c.catchUp(ctx)
	}
	if c.Swap == "" || err != nil {
		return err
	}
	return c.swap(ctx)
}

func (c *copier) save(ctx context.Context, change func(*ledger.CopyState)) error {
	state, tx := c.state.Value, c.session.Store().Begin()
	change(&state)
	c.state.Set(tx, state)
	return tx.Commit(ctx)
}

// follow waits out outages and items that fail. It ends with its context, and gives the verdict of the last
// whole run, or for a swap with the first run that succeeds.
func (c *copier) follow(ctx context.Context) error {
	var verdict error
	for whole := false; ; {
		err := c.catchUp(ctx)
		ended := err == nil || errors.Is(err, eserr.ErrPartial)
		if ended {
			whole, verdict = true, err
		}
		switch {
		case err == nil && c.Swap != "", !ended && !wire.Transient(err) && ctx.Err() == nil:
			return err
		case err != nil && ctx.Err() == nil:
			c.config.Logger.WarnContext(ctx, "the copy goes on", "error", err)
		}
		select {
		case <-time.After(followPause):
		case <-ctx.Done():
			if whole {
				return verdict
			}
			return ctx.Err()
		}
	}
}

// catchUp is one run. It compares everything unless the target has had no write but the copy's own.
func (c *copier) catchUp(ctx context.Context) error {
	if err := c.confirmTarget(ctx); err != nil {
		return err
	}
	if err := c.carryMappings(ctx); err != nil {
		return err
	}
	// A document under a routing that is not known can be found only by a search.
	if err := c.to.Refresh(ctx, c.to.Name); err != nil {
		return err
	}
	before, err := countWrites(ctx, c.to.Cluster, c.to.Name)
	if err != nil {
		return err
	}
	known := c.state.Value.Writes
	request := plan.Request{
		Operation: plan.Copying, AllowMassDelete: c.AllowMassDelete,
		Full: before == nil || known == nil || *known != *before, EmptyTarget: before != nil && *before == 0,
	}
	result, verdict := c.session.Run(ctx, request, run.Hooks{Observer: c.Observer})
	switch {
	case before == nil:
		result.FullReason = "the writes to the target cannot be counted (privilege monitor)"
	case request.Full && !request.EmptyTarget:
		result.FullReason = "the target has had other writes, or the last run was cut off"
	}
	c.account(result)
	if verdict != nil && !errors.Is(verdict, eserr.ErrPartial) {
		return verdict
	}
	return cmp.Or(c.noteWrites(ctx, before), verdict)
}

func (c *copier) account(result report.Result) {
	c.last = result
	c.fullReason = cmp.Or(c.fullReason, result.FullReason)
	c.sheet.Add(report.Result{Records: result.Records, Warnings: result.Warnings})
}

func (c *copier) noteWrites(ctx context.Context, before *int64) error {
	if err := c.to.RefreshWritten(ctx); err != nil {
		return err
	}
	own := lists.SumOfValues(c.to.TakeWrites())
	after, err := countWrites(ctx, c.to.Cluster, c.to.Name)
	if err != nil {
		return err
	}
	if before == nil || after == nil || *after != *before+own {
		after = nil
	}
	return c.save(ctx, func(state *ledger.CopyState) { state.Writes = after })
}

// countWrites gives nil where the server does not tell.
func countWrites(ctx context.Context, cluster *side.Cluster, name string) (*int64, error) {
	server, err := cluster.Server(ctx)
	if err != nil || server.Serverless {
		return nil, err
	}
	counts, err := cluster.CountWrites(ctx, []string{name})
	if errors.Is(err, eserr.ErrForbidden) {
		return nil, nil
	}
	return new(lists.SumOfValues(counts)), err
}
