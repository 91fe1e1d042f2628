// Package shared takes the steps of a run in any number of processes, with its state in the ledger.
package shared

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/internal/value/digest"
)

// abandonedAfter is how long a shared run can stay in one stage before another removes its entries.
const abandonedAfter = 30 * 24 * time.Hour

// Shared is a run whose steps can each happen in another process, and more than once: Begin; then Turn
// and its parts, again and again, beside Hold; then Account and End. All that could quote the host's
// data stays in the ledger, so that whoever drives the steps handles only numbers.
type Shared struct {
	Config plan.Config
	Run    string
}

// sharedFormat is raised whenever runHead or partState, or anything in them, changes its form or meaning.
// A field may be added without that if a worker that drops it does no worse than it did before.
const sharedFormat = 1

// runHead is what the processes of a shared run have in common.
type runHead struct {
	Format   int
	Request  plan.Request
	Settings digest.Sum
	// Secret seals the progress that leaves the ledger.
	Secret  []byte
	Touched time.Time

	Plan *plan.Plan
	// CopyIndices is the scope's. A run that changes nothing has no other place for what it adds.
	CopyIndices map[string]string
	// Turns is the number of turns taken. The last began stage number plan.Stage, which has Parts parts.
	Turns, Stage, Parts int
	// Total is that of the stages before it, and Final that of a run that has finished.
	Total report.Result
	Final *report.Result
}

// Turn is the work that a shared run has next.
type Turn struct {
	// Stage is empty once the run has finished.
	Stage    plan.Stage
	Parts    int
	Estimate int64
	// Records and Links are the counts so far.
	Records, Links report.Counts
}

func (h runHead) turn() Turn {
	if h.Final != nil {
		return Turn{Estimate: h.Plan.Estimate, Records: h.Final.Records, Links: h.Final.Links}
	}
	return Turn{
		Stage: h.Plan.Stages()[h.Stage], Parts: h.Parts, Estimate: h.Plan.Estimate,
		Records: h.Total.Records, Links: h.Total.Links,
	}
}

func (s Shared) store() *ledger.Store { return ledger.New(s.Config.Ledger, s.Config.Channel) }

// storeFor is fenced if the run holds the lease.
func (s Shared) storeFor(request plan.Request) *ledger.Store {
	if request.Writes() {
		return s.store().Fenced(s.Run)
	}
	return s.store()
}

// settings is a digest of what all of a run's workers must agree on.
func (s Shared) settings() digest.Sum {
	records := s.Config.Digest(&plan.Plan{})
	return digest.Bytes(fmt.Append(nil, records, s.Config.Mirror(), s.Config.Linker != nil, s.Config.Feed != nil))
}

// Begin takes the lease if the request needs it, and reports whether it does.
func (s Shared) Begin(ctx context.Context, request plan.Request) (leased bool, err error) {
	store := s.store()
	leased = request.Writes()
	if leased {
		// An earlier try may have got the lease.
		err = s.storeFor(request).Renew(ctx, s.Config.Lease)
		if errors.Is(err, eserr.ErrBusy) {
			err = store.Acquire(ctx, s.Run, string(request.Operation), s.Config.Lease)
		}
		if err != nil {
			return false, err
		}
	}
	others, err := ledger.RunHeads[runHead](ctx, store)
	for i := 0; err == nil && i < len(others); i++ {
		if time.Since(others[i].Value.Touched) > abandonedAfter {
			err = ledger.DropRun(ctx, store, others[i])
		}
	}
	if err != nil {
		return false, err
	}
	head, err := ledger.RunHead[runHead](ctx, store, s.Run)
	if err != nil || head.Exists() {
		return leased, err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	tx := store.Begin()
	head.Set(tx, runHead{
		Format: sharedFormat, Request: request, Settings: s.settings(), Secret: secret, Touched: time.Now().UTC(),
	})
	return leased, tx.Commit(ctx)
}

// Hold renews the lease until ctx ends. It fails if another run has taken over.
func (s Shared) Hold(ctx context.Context) error {
	store := s.store().Fenced(s.Run)
	// The process that held it before may have died some time ago.
	if err := store.Renew(ctx, s.Config.Lease); errors.Is(err, eserr.ErrBusy) {
		return err
	}
	return run.KeepLease(ctx, store, s.Config.Lease)
}

// join takes up the run in this process, with what its earlier steps have learned.
func (s Shared) join(ctx context.Context) (*step.Run, *ledger.Cell[runHead], error) {
	cell, err := ledger.RunHead[runHead](ctx, s.store(), s.Run)
	if err == nil {
		err = s.check(cell)
	}
	if err != nil {
		return nil, nil, err
	}
	sides, err := step.Connect(s.Config)
	if err != nil {
		return nil, nil, err
	}
	head := cell.Value
	if head.Request.Writes() {
		head.CopyIndices = nil // The ledger has them, and later ones too.
	}
	planned := cmp.Or(head.Plan, &plan.Plan{Run: s.Run, Request: head.Request})
	r, err := step.Join(ctx, sides, planned, s.Run, head.CopyIndices)
	return r, cell, err
}

func (s Shared) check(head *ledger.Cell[runHead]) error {
	switch {
	case !head.Exists():
		return fmt.Errorf("%w: this worker's ledger does not know the run: every worker needs the same ledger",
			eserr.ErrInvalid)
	case head.Value.Format > sharedFormat:
		return fmt.Errorf("the run was %w: its format is %d, and this worker's is %d",
			eserr.ErrNewerFormat, head.Value.Format, sharedFormat)
	case head.Value.Settings != s.settings():
		return fmt.Errorf("%w: this worker's settings of the channel are not those that the run began with",
			eserr.ErrInvalid)
	}
	return nil
}

// Turn takes the turn of this number, counted from zero, once all parts of the one before are done. The
// first plans, each divides the next stage that has work, and the last finishes as [run.Finish] does.
func (s Shared) Turn(ctx context.Context, number int) (Turn, error) {
	r, cell, err := s.join(ctx)
	if err != nil {
		return Turn{}, err
	}
	head := cell.Value
	switch {
	case head.Final != nil:
		_, verdict := run.Verdict(head.Plan, *head.Final)
		return head.turn(), verdict
	case head.Turns > number:
		return head.turn(), nil
	case head.Plan == nil:
		head.Plan = r.Plan
		head.Total, err = run.Plan(ctx, r)
	default:
		head.Total, err = s.closeStage(ctx, r, head)
		head.Stage++
	}
	if err != nil {
		return Turn{}, err
	}
	parts, err := head.nextParts(ctx, r)
	if err != nil {
		return Turn{}, err
	}
	var verdict error
	if len(parts) == 0 {
		head.Final = new(report.Result)
		*head.Final, verdict = run.Finish(ctx, r, head.Total)
		if verdict != nil && !errors.Is(verdict, eserr.ErrPartial) {
			return Turn{}, verdict
		}
	}
	head.Turns, head.Parts, head.CopyIndices, head.Touched = number+1, len(parts), r.Scope.CopyShapes(), time.Now().UTC()
	cells, err := s.parts(ctx, head)
	if err != nil {
		return Turn{}, err
	}
	tx := s.storeFor(head.Request).Begin()
	for i, part := range parts {
		cells[i].Set(tx, partState{Part: part})
	}
	cell.Set(tx, head)
	if err := tx.Commit(ctx); err != nil {
		return Turn{}, err
	}
	return head.turn(), verdict
}

// nextParts moves on to the first stage that has any, and gives none at the end of the run.
func (h *runHead) nextParts(ctx context.Context, r *step.Run) ([]plan.Part, error) {
	for stages := h.Plan.Stages(); h.Stage < len(stages); h.Stage++ {
		parts, err := run.Parts(ctx, r, stages[h.Stage], h.Total)
		if err != nil || len(parts) > 0 {
			return parts, err
		}
	}
	return nil, nil
}

func partName(turn, number int) string { return fmt.Sprintf("%d/%d", turn, number) }

// parts loads those of the last turn.
func (s Shared) parts(ctx context.Context, head runHead) ([]*ledger.Cell[partState], error) {
	names := make([]string, head.Parts)
	for i := range names {
		names[i] = partName(head.Turns-1, i)
	}
	return ledger.Scratch[partState](ctx, s.store(), s.Run, names...)
}

func (s Shared) closeStage(ctx context.Context, r *step.Run, head runHead) (report.Result, error) {
	parts, err := s.parts(ctx, head)
	total := head.Total
	for _, part := range parts {
		if !part.Value.Done {
			name := part.Value.Part.Name
			return total, fmt.Errorf("%w: the ledger does not show the part %q as done", eserr.ErrInvalid, name)
		}
		total = total.Plus(part.Value.Progress.Result)
		r.Scope.AddCopyShapes(part.Value.CopyIndices)
	}
	return total, err
}

// Note keeps an error's text for [Shared.Account], under a label of printable ASCII.
func (s Shared) Note(ctx context.Context, label, text string) error {
	store := s.store()
	head, err := ledger.RunHead[runHead](ctx, store, s.Run)
	if err != nil || !head.Exists() {
		return err
	}
	notes, err := ledger.Scratch[string](ctx, store, s.Run, "note/"+label)
	if err != nil {
		return err
	}
	tx := store.Begin()
	notes[0].Set(tx, text)
	return tx.Commit(ctx)
}

// Account returns what the run has done, however it ended, and the last note under a label.
func (s Shared) Account(ctx context.Context, label string) (total report.Result, note string, err error) {
	head, err := ledger.RunHead[runHead](ctx, s.store(), s.Run)
	if err != nil {
		return total, "", err
	}
	notes, err := ledger.Scratch[string](ctx, s.store(), s.Run, "note/"+label)
	if err != nil {
		return total, "", err
	}
	if head.Value.Final != nil {
		return *head.Value.Final, notes[0].Value, nil
	}
	parts, err := s.parts(ctx, head.Value)
	total = head.Value.Total
	for _, part := range parts {
		total = total.Plus(part.Value.Progress.Result)
	}
	return total, notes[0].Value, err
}

// End gives up the lease, if the run has it, and removes the run's working data.
func (s Shared) End(ctx context.Context, request plan.Request) error {
	// A last renewal can get in the way of the first try, which then looks as if the lease were lost.
	for tries := 2; request.Writes() && tries > 0; tries-- {
		if err := s.storeFor(request).Release(ctx); err == nil {
			break
		} else if !errors.Is(err, eserr.ErrBusy) {
			return err
		}
	}
	head, err := ledger.RunHead[runHead](ctx, s.store(), s.Run)
	if err != nil {
		return err
	}
	return ledger.DropRun(ctx, s.store(), head)
}
