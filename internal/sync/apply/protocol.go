// Package apply carries out what the rules have planned, so that a crash at any point loses nothing.
//
// Every batch, of records, of links or of a reset's entries, goes through [carryOut] in this order:
//
//  1. The item log is told of each intent, and the ledger keeps each value that will lose a conflict.
//  2. The ledger commits a mark, which lists what is about to be written.
//  3. The sides are written, each write conditional on the version that was read.
//  4. One commit stores the new records and lifts the mark.
//
// These invariants follow:
//
//   - No value is replaced before the log and the kept conflicts have it.
//   - A write has a mark or a base, at every moment. A mark that survives goes into its records, and a
//     marked record's next write counts as a conflict, so an edit cannot pass for no change.
//   - A base says only what a side is known to hold. A write whose fate is unknown leaves a mark instead.
//   - Each commit is fenced by the lease, so a run that has lost it changes no record.
//   - From the mark on, the batch outlasts its context by a grace period: a clean stop leaves no mark.
package apply

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/verify"
)

// mostRaces is how often a record is decided again before it counts as failed.
const mostRaces = 5

var errKeptChanging = errors.New("it kept changing while it was being written")

// batch is what differs between the kinds of thing that the protocol carries out.
type batch interface {
	kind() report.Kind
	// intents is all that the log is told beforehand.
	intents() []verify.Entry
	// mark adds to tx what the ledger must hold before anything is written.
	mark(tx *ledger.Tx)
	// write gives every write a fate. Its error is one that ends the run.
	write(ctx context.Context) (outage error)
	// record adds to tx what has become of the batch.
	record(ctx context.Context, tx *ledger.Tx) error
	// recorded is told how the commit went, and does what has to follow it.
	recorded(ctx context.Context, err error) error
	outcomes() []outcome
}

// outcome is how one element of a batch stands.
type outcome struct {
	intent      *verify.Entry
	fate        side.Fate
	err, unsure error
	races       int
}

// carryOut returns the positions of the elements that have lost a race, and are to be decided again.
func carryOut(ctx context.Context, s *step.Step, b batch) (again []int, _ error) {
	if !s.Request.Writes() {
		return nil, rehearse(ctx, s, b)
	}
	if err := announce(ctx, s, b.intents()); err != nil {
		return nil, err
	}
	ctx, cancel := s.WithGrace(ctx)
	defer cancel()
	tx := s.Store.Begin()
	b.mark(tx)
	if err := s.Writer.Commit(ctx, tx); err != nil {
		return nil, err
	}

	outage := b.write(ctx)
	if outage != nil && s.Resumable() {
		return nil, outage // It stops short, as a crash would, so that the part's next attempt takes it up again.
	}
	err := b.recorded(ctx, commit(ctx, s, b))
	if errors.Is(err, eserr.ErrBusy) {
		return nil, err
	}
	if err != nil {
		return nil, cmp.Or(outage, err)
	}

	outcomes := b.outcomes()
	final := outcomes[:0]
	for i, o := range outcomes {
		if o.fate.Open() && outage == nil && o.races < mostRaces {
			again = append(again, i)
		} else {
			final = append(final, o)
		}
	}
	counted, corrections := conclude(b.kind(), final)
	s.Sheet.Add(counted)
	return again, cmp.Or(outage, s.Sheet.Log(ctx, corrections))
}

// rehearse is the dry run: it counts and logs each intent as if it had been carried out.
func rehearse(ctx context.Context, s *step.Step, b batch) error {
	counted, _ := conclude(b.kind(), b.outcomes())
	s.Sheet.Add(counted)
	return s.Sheet.Log(ctx, b.intents())
}

func announce(ctx context.Context, s *step.Step, intents []verify.Entry) error {
	if err := s.Sheet.Log(ctx, intents); err != nil {
		return err
	}
	var conflicts []ledger.Conflict
	now := time.Now().UTC()
	for _, intent := range intents {
		conflicts = append(conflicts, s.Rules.Conflicts(intent, now)...)
	}
	return cmp.Or(s.Store.KeepConflicts(ctx, conflicts), ctx.Err())
}

func commit(ctx context.Context, s *step.Step, b batch) error {
	tx := s.Store.Begin()
	if err := b.record(ctx, tx); err != nil {
		return err
	}
	s.Writer.Mark.Delete(tx)
	if tx.Empty() {
		return s.Writer.Commit(ctx, tx)
	}
	// The commit goes ahead without a witness: the batch's writes would otherwise be in doubt as well.
	unwitnessed := s.Witness(ctx, tx)
	if s.Resumable() {
		counted, _ := conclude(b.kind(), b.outcomes())
		s.OnCommit(tx, s.Sheet.Result().Plus(counted))
	}
	return cmp.Or(s.Writer.Commit(ctx, tx), unwitnessed)
}

// conclude counts outcomes, and gives what the log has to add to the intents that it already holds.
func conclude(kind report.Kind, outcomes []outcome) (counted report.Result, corrections []verify.Entry) {
	correct := func(intent *verify.Entry, to verify.Outcome, reason error) {
		correction := verify.Entry{
			Outcome: to, Reason: reason.Error(),
			ItemID: intent.ItemID, Name: intent.Name, Locator: intent.Locator, Link: intent.Link,
		}
		counted.Tally(kind, correction)
		corrections = append(corrections, correction)
	}
	for _, o := range outcomes {
		if o.fate.Open() || o.fate == side.Refused {
			correct(o.intent, verify.Failed, cmp.Or(o.err, errKeptChanging))
			continue
		}
		counted.Tally(kind, *o.intent)
		if o.unsure != nil {
			correct(o.intent, verify.Warning, o.unsure)
		}
	}
	return counted, corrections
}
