package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
)

// abandonedAfter is how long a shared run can stay in one stage before another removes its entries.
const abandonedAfter = 30 * 24 * time.Hour

// Shared is a run whose steps can each happen in another process, and more than once: Begin; then Turn
// and its parts, again and again, beside Hold; then Account and End. All that could quote the host's
// data stays in the ledger, so that whoever drives the steps handles only numbers.
type Shared struct {
	Config Config
	Run    string
}

// sharedFormat is raised whenever runHead or partState, or anything in them, changes its form or meaning.
// A field may be added without that if a worker that drops it does no worse than it did before.
const sharedFormat = 1

// runHead is what the processes of a shared run have in common.
type runHead struct {
	Format   int
	Request  Request
	Settings digest.Sum
	// Secret seals the progress that leaves the ledger.
	Secret  []byte
	Touched time.Time

	Plan *Plan
	// CopyIndices is the engine's. A run that changes nothing has no other place for what it adds.
	CopyIndices map[string]string
	// Turns is the number of turns taken. The last began stage number Stage, which has Parts parts.
	Turns, Stage, Parts int
	// Total is that of the stages before it, and Final that of a run that has finished.
	Total Result
	Final *Result
}

// Turn is the work that a shared run has next.
type Turn struct {
	// Stage is empty once the run has finished.
	Stage    Stage
	Parts    int
	Estimate int64
	// Records and Links are the counts so far.
	Records, Links Counts
}

func (h runHead) turn() Turn {
	if h.Final != nil {
		return Turn{Estimate: h.Plan.Estimate, Records: h.Final.Records, Links: h.Final.Links}
	}
	return Turn{Stage: h.Plan.Stages()[h.Stage], Parts: h.Parts, Estimate: h.Plan.Estimate, Records: h.Total.Records, Links: h.Total.Links}
}

func (s Shared) store() *state.Store { return state.New(s.Config.Ledger, s.Config.Channel) }

// storeFor is fenced if the run holds the lease.
func (s Shared) storeFor(request Request) *state.Store {
	if request.writes() {
		return s.store().Fenced(s.Run)
	}
	return s.store()
}

// settings is a digest of what all of a run's workers must agree on.
func (s Shared) settings() digest.Sum {
	records := (&worker{Engine: &Engine{Config: s.Config}, plan: &Plan{}}).settings()
	return digest.Bytes(fmt.Append(nil, records, s.Config.mirror(), s.Config.Linker != nil, s.Config.Feed != nil))
}

// Begin takes the lease if the request needs it, and reports whether it does.
func (s Shared) Begin(ctx context.Context, request Request) (leased bool, err error) {
	store := s.store()
	if leased = request.writes(); leased {
		// An earlier try may have got the lease.
		if err = s.storeFor(request).Renew(ctx, s.Config.Lease); errors.Is(err, eserr.ErrBusy) {
			err = store.Acquire(ctx, s.Run, string(request.Operation), s.Config.Lease)
		}
		if err != nil {
			return false, err
		}
	}
	others, err := state.RunHeads[runHead](ctx, store)
	for i := 0; err == nil && i < len(others); i++ {
		if time.Since(others[i].Value.Touched) > abandonedAfter {
			err = state.DropRun(ctx, store, others[i])
		}
	}
	if err != nil {
		return false, err
	}
	head, err := state.RunHead[runHead](ctx, store, s.Run)
	if err != nil || head.Exists() {
		return leased, err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	tx := store.Begin()
	head.Set(tx, runHead{Format: sharedFormat, Request: request, Settings: s.settings(), Secret: secret, Touched: time.Now().UTC()})
	return leased, tx.Commit(ctx)
}

// Hold renews the lease until ctx ends. It fails if another run has taken over.
func (s Shared) Hold(ctx context.Context) error {
	store := s.store().Fenced(s.Run)
	// The process that held it before may have died some time ago.
	if err := store.Renew(ctx, s.Config.Lease); errors.Is(err, eserr.ErrBusy) {
		return err
	}
	return keepLease(ctx, store, s.Config.Lease)
}

// open gives a new engine, which knows what the run's earlier steps have learned.
func (s Shared) open(ctx context.Context) (*Engine, *state.Cell[runHead], error) {
	head, err := state.RunHead[runHead](ctx, s.store(), s.Run)
	switch {
	case err != nil:
		return nil, nil, err
	case !head.Exists():
		return nil, nil, fmt.Errorf("%w: this worker's ledger does not know the run: every worker needs the same ledger", eserr.ErrInvalid)
	case head.Value.Format > sharedFormat:
		return nil, nil, fmt.Errorf("the run was %w: its format is %d, and this worker's is %d", eserr.ErrNewerFormat, head.Value.Format, sharedFormat)
	case head.Value.Settings != s.settings():
		return nil, nil, fmt.Errorf("%w: this worker's settings of the channel are not those that the run began with", eserr.ErrInvalid)
	}
	e, err := New(s.Config)
	if err == nil && !head.Value.Request.writes() {
		e.copyIndices = maps.Clone(head.Value.CopyIndices)
	}
	return e, head, err
}

// Turn takes the turn of this number, counted from zero, once all parts of the one before are done. The
// first plans, each divides the next stage that has work, and the last finishes as [Engine.Finish] does.
func (s Shared) Turn(ctx context.Context, number int) (Turn, error) {
	e, cell, err := s.open(ctx)
	if err != nil {
		return Turn{}, err
	}
	head := cell.Value
	switch {
	case head.Final != nil:
		_, verdict := (&worker{plan: head.Plan, request: head.Request, result: *head.Final}).verdict()
		return head.turn(), verdict
	case head.Turns > number:
		return head.turn(), nil
	case head.Plan == nil:
		head.Plan, head.Total, err = e.Plan(ctx, s.Run, head.Request)
	default:
		head.Total, err = s.closeStage(ctx, e, head)
		head.Stage++
	}
	if err != nil {
		return Turn{}, err
	}
	var parts []Part
	for stages := head.Plan.Stages(); head.Stage < len(stages); head.Stage++ {
		if parts, err = e.Parts(ctx, head.Plan, stages[head.Stage], head.Total); err != nil {
			return Turn{}, err
		}
		if len(parts) > 0 {
			break
		}
	}
	var verdict error
	if len(parts) == 0 {
		var final Result
		if final, verdict = e.Finish(ctx, head.Plan, head.Total); verdict != nil && !errors.Is(verdict, eserr.ErrPartial) {
			return Turn{}, verdict
		}
		head.Final = &final
	}
	head.Turns, head.Parts, head.CopyIndices, head.Touched = number+1, len(parts), e.copyIndices, time.Now().UTC()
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

func partName(turn, number int) string { return fmt.Sprintf("%d/%d", turn, number) }

// parts loads those of the last turn.
func (s Shared) parts(ctx context.Context, head runHead) ([]*state.Cell[partState], error) {
	names := make([]string, head.Parts)
	for i := range names {
		names[i] = partName(head.Turns-1, i)
	}
	return state.Scratch[partState](ctx, s.store(), s.Run, names...)
}

func (s Shared) closeStage(ctx context.Context, e *Engine, head runHead) (Result, error) {
	parts, err := s.parts(ctx, head)
	total := head.Total
	for _, part := range parts {
		if !part.Value.Done {
			return total, fmt.Errorf("%w: the ledger does not show the part %q as done", eserr.ErrInvalid, part.Value.Part.Name)
		}
		if total = total.Plus(part.Value.Progress.Result); e.copyIndices != nil {
			maps.Copy(e.copyIndices, part.Value.CopyIndices)
		}
	}
	return total, err
}

// Note keeps an error's text for [Shared.Account], under a label of printable ASCII.
func (s Shared) Note(ctx context.Context, label, text string) error {
	store := s.store()
	head, err := state.RunHead[runHead](ctx, store, s.Run)
	if err != nil || !head.Exists() {
		return err
	}
	notes, err := state.Scratch[string](ctx, store, s.Run, "note/"+label)
	if err != nil {
		return err
	}
	tx := store.Begin()
	notes[0].Set(tx, text)
	return tx.Commit(ctx)
}

// Account returns what the run has done, however it ended, and the last note under a label.
func (s Shared) Account(ctx context.Context, label string) (total Result, note string, err error) {
	head, err := state.RunHead[runHead](ctx, s.store(), s.Run)
	if err != nil {
		return total, "", err
	}
	notes, err := state.Scratch[string](ctx, s.store(), s.Run, "note/"+label)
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
func (s Shared) End(ctx context.Context, request Request) error {
	// A last renewal can get in the way of the first try, which then looks as if the lease were lost.
	for tries := 2; request.writes() && tries > 0; tries-- {
		if err := s.storeFor(request).Release(ctx); err == nil {
			break
		} else if !errors.Is(err, eserr.ErrBusy) {
			return err
		}
	}
	head, err := state.RunHead[runHead](ctx, s.store(), s.Run)
	if err != nil {
		return err
	}
	return state.DropRun(ctx, s.store(), head)
}
