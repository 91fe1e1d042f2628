package adapter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/indexcopy"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
)

// Status is how a channel stands.
type Status struct {
	Channel string `json:"channel"`
	// Holder is the host and process id that have the lease, and Operation what for. Both are empty if it is free.
	Holder    string `json:"holder"`
	Operation string `json:"operation,omitzero"`
	// Following says that the holder is a follower. Work is what it does besides fresh changes.
	Following bool   `json:"following"`
	Work      string `json:"work,omitzero"`
	// Outage is why the last follower could not go on, or which of this process's indices it does not keep.
	Outage string `json:"outage,omitzero"`

	// LagSeconds is the age of the oldest change of the thread that is not yet indexed, and Waiting their number.
	LagSeconds float64 `json:"lagSeconds"`
	Waiting    int64   `json:"waiting"`
	// Failing counts the items that the last follower could not index, and Failures has the first twenty.
	Failing  int64     `json:"failing"`
	Failures []Failure `json:"failures,omitzero"`
	// HeldDeletes counts those that wait for a run with AllowMassDelete.
	HeldDeletes int64 `json:"heldDeletes"`

	// LastRuns has the last whole run of each operation, with its first five messages of each kind. A verify
	// is among them once the channel has been followed.
	LastRuns []Report `json:"lastRuns,omitzero"`
	// Indices has an entry for each one that is declared, or has generations.
	Indices []IndexStatus `json:"indices,omitzero"`
	// Problems says what could not be found out.
	Problems []string `json:"problems,omitzero"`

	_ [0]func()
}

// Status works in any process, and changes nothing. It fails only if the ledger does.
func (c *Channel) Status(ctx context.Context) (Status, error) {
	status, err := c.progress(ctx)
	if err != nil {
		return status, err
	}
	store := state.New(c.config.Ledger, c.config.Channel)
	runs, err := state.LastRuns[Report](ctx, store)
	for _, last := range runs {
		status.LastRuns = append(status.LastRuns, last.Value)
	}
	lineages, lineagesErr := store.Lineages(ctx)
	copied, copyErr := store.Copy(ctx)
	if copyErr == nil && copied.Value.Swap != nil && !copied.Value.Swap.Done {
		status.Problems = append(status.Problems, indexcopy.Unfinished(copied.Value.Swap))
	}
	names := lists.SortedKeys(c.config.Declared)
	for _, lineage := range lineages {
		if _, listed := c.config.Indices.ShapeOf(lineage.Value.Name); listed && c.config.Transport != nil {
			names = append(names, lineage.Value.Name)
		}
	}
	for _, name := range lists.SortedDistinct(names) {
		if index, err := c.indexStatus(ctx, name); err != nil {
			status.Problems = append(status.Problems, err.Error())
		} else {
			status.Indices = append(status.Indices, index)
		}
	}
	return status, cmp.Or(err, lineagesErr, copyErr)
}

// progress is the part of a status that needs no cluster.
func (c *Channel) progress(ctx context.Context) (Status, error) {
	status := Status{Channel: c.config.Channel}
	store, err := c.readableLedger(ctx)
	if err != nil {
		return status, err
	}
	holder, holderErr := store.Holder(ctx)
	follower, followerErr := store.Follower(ctx)
	checkpoint, checkpointErr := store.Checkpoint(ctx)
	tallies, talliesErr := store.Tallies(ctx)
	lineages, lineagesErr := store.Lineages(ctx)
	if err := cmp.Or(holderErr, followerErr, checkpointErr, talliesErr, lineagesErr); err != nil {
		return status, err
	}
	told := follower.Value
	status.Operation, status.Following = holder.Operation, holder.Operation == state.Follow
	status.Holder, status.Outage, status.Failing = cmp.Or(holder.Process, holder.Run), told.Outage, told.Failing
	status.Failures = lists.Map(told.Failures, func(f state.Failure) Failure { return Failure{ItemID: f.ItemID, Reason: f.Reason, Since: f.Since} })
	status.HeldDeletes = heldDeletes(tallies, lineages)
	cursor := checkpoint.Value.Feed
	if status.Following {
		status.Outage = cmp.Or(status.Outage, told.Neglect(c.config.Indices))
		status.Work, cursor = told.Work, cmp.Or(told.Cursor, cursor)
	}
	backlog, err := side.Backlog(ctx, c.config.Feed, cursor)
	if err != nil {
		status.Problems = append(status.Problems, err.Error())
	}
	if err == nil && cursor != "" && c.config.Feed != nil {
		if page, err := c.config.Feed.Changes(ctx, thread.ChangesRequest{Cursor: cursor, Limit: 1}); err == nil && page.Expired && !page.Trimmed && page.Why != "" {
			status.Problems = append(status.Problems, "what waits is not known: "+page.Why)
		}
	}
	// Where the feed cannot tell the age, the follower's word has to do.
	unknown := backlog.Age == 0 && (backlog.Changes > 0 || status.Following || checkpoint.Value.Unfinished || told.Outage != "")
	switch {
	case unknown && !told.Behind.IsZero():
		backlog.Age = time.Since(told.Behind)
	case unknown && backlog.Changes > 0 && !status.Following && !told.Updated.IsZero():
		backlog.Age = time.Since(told.Updated)
	}
	status.Waiting, status.LagSeconds = backlog.Changes, max(backlog.Age, 0).Seconds()
	return status, nil
}

// noteLastRun keeps a whole run's report for the status. A ledger that cannot be written does not fail the run.
func (c *Channel) noteLastRun(ctx context.Context, request engine.Request, report Report, failure error) {
	const mostMessages, idleFor = 5, time.Minute
	if c.config.Ledger == nil || request.DryRun || request.Limited() || report.State == Canceled || errors.Is(failure, eserr.ErrBusy) {
		return
	}
	store := state.New(c.config.Ledger, c.config.Channel)
	if channel, err := store.Channel(ctx); err != nil || !channel.Exists() {
		return
	}
	// A host that follows no channel may count on a verify that writes nothing.
	if !request.Writes() {
		if follower, err := store.Follower(ctx); err != nil || !follower.Exists() {
			return
		}
	}
	last, err := state.LastRun[Report](ctx, store, string(report.Operation))
	if err != nil {
		return
	}
	was := last.Value
	if request.Following != nil && was.State == report.State && was.Counts == report.Counts && time.Since(was.Finished) < idleFor {
		return
	}
	report.Warnings = report.Warnings[:min(len(report.Warnings), mostMessages)]
	report.Failures = report.Failures[:min(len(report.Failures), mostMessages)]
	report.FailedItems = report.FailedItems[:min(len(report.FailedItems), mostMessages)]
	tx := store.Begin()
	last.Set(tx, report)
	if err := tx.Commit(ctx); err != nil {
		c.config.Logger.DebugContext(ctx, "the report was not kept for the status", "error", err)
	}
}
