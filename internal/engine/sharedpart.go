package engine

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/retry"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// Attempt is one try at a part of a shared run.
type Attempt struct {
	// Turn and Part count from zero, and Number from one. A higher Number shuts out the lower ones.
	Turn, Part, Number int
	// Resume is the last Sealed of an earlier attempt that is known, however old.
	Resume []byte
}

// Beat is how far a part has got.
type Beat struct {
	Records, Links Counts
	// Sealed holds the cursor and the messages, encrypted with a key that ends with the run.
	Sealed []byte `json:",omitzero"`
}

// partState is a part's entry in the ledger, and what a beat seals.
type partState struct {
	Part     Part `json:",omitzero"`
	Progress Progress
	// Attempt and Step order the accounts of a part.
	Attempt, Step int
	CopyIndices   map[string]string `json:",omitzero"`
	Done          bool
}

var errSuperseded = errors.New("a later attempt has taken over the part")

// contention is for parts of one stage that meet at a ledger entry, as two entries of one link do.
var contention = retry.Policy{Retries: 8, Delay: 5 * time.Millisecond}

func contended(err error) bool { return errors.Is(err, state.ErrContended) }

// RunPart carries out a part from where earlier attempts left it, and calls beat after each batch.
func (s Shared) RunPart(ctx context.Context, attempt Attempt, beat func(Beat)) (done Beat, err error) {
	err = contention.Do(ctx, contended, func() (err error) {
		done, err = s.tryPart(ctx, attempt, func(b Beat) {
			attempt.Resume = b.Sealed
			beat(b)
		})
		return err
	})
	return done, err
}

func (s Shared) tryPart(ctx context.Context, attempt Attempt, beat func(Beat)) (Beat, error) {
	e, head, err := s.open(ctx)
	if err != nil {
		return Beat{}, err
	}
	j, err := s.openJournal(ctx, head.Value, attempt)
	if err != nil {
		return Beat{}, err
	}
	if j.at.Done {
		return j.counts(), nil
	}
	resumed := j.at.Attempt > 0
	j.at.Attempt, j.engine, j.beat = attempt.Number, e, beat
	if err := j.save(ctx); err != nil {
		return Beat{}, err
	}
	if e.journal = j; e.copyIndices != nil {
		maps.Copy(e.copyIndices, j.at.CopyIndices)
	}
	plan, part, from := head.Value.Plan, j.at.Part, j.at.Progress
	if part.Stage == ResetControlled {
		// It has no cursor, and meets again all that has not been removed.
		from.Result.Records.Unchanged, from.Result.Records.Failed = 0, 0
		if !plan.Request.writes() {
			from = Progress{}
		}
	}
	progress, err := e.RunPart(ctx, plan, part, from, func(Progress) {})
	if err == nil && resumed && plan.Request.writes() {
		progress.Result.Created, err = e.catchUp(ctx, plan)
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	if err != nil {
		if !j.ahead {
			_ = j.save(graceful) // For the account of a run that ends here. Nothing depends on it.
		}
		return Beat{}, err
	}
	j.move(progress)
	j.at.Done = true
	return j.counts(), j.save(graceful)
}

// catchUp does what an attempt that was cut off left undone: it makes its writes searchable for the
// stages to come, and returns the indices that the run has made.
func (e *Engine) catchUp(ctx context.Context, plan *Plan) (created []string, err error) {
	names := slices.Collect(maps.Keys(e.copyIndices))
	if !plan.NoControl {
		names = append(names, e.ControlIndex)
	}
	for _, planned := range plan.everyIndex() {
		index, err := e.cluster.Appeared(ctx, planned.Name)
		if err != nil {
			return nil, err
		}
		if names = append(names, planned.Name); planned.Missing && !index.Missing() {
			created = append(created, planned.Name)
		}
	}
	for _, name := range distinct(names) {
		if err := e.cluster.Refresh(ctx, name); err != nil {
			return nil, err
		}
	}
	return created, nil
}

// journal keeps a part's progress. A beat can be lost, and then its batches are repeated. That is exact
// only where they changed nothing: a repeat passes over the records that the run has dealt with, and so
// would lose their failures and their waiting deletes. A batch that changes the ledger therefore stores
// the progress in the same commit, which also shuts out an attempt that was given up for dead.
type journal struct {
	store  *state.Store
	cell   *state.Cell[partState]
	sealer cipher.AEAD
	engine *Engine
	writes bool
	beat   func(Beat)
	// at is the state after the last whole batch.
	at partState
	// foreseen counts the batch that is about to be committed.
	foreseen Result
	// ahead says that the ledger may count more than at does.
	ahead bool
}

func (s Shared) openJournal(ctx context.Context, head runHead, attempt Attempt) (*journal, error) {
	cells, err := state.Scratch[partState](ctx, s.store(), s.Run, partName(attempt.Turn, attempt.Part))
	if err != nil {
		return nil, err
	}
	j := &journal{store: s.storeFor(head.Request), writes: head.Request.writes(), cell: cells[0], at: cells[0].Value}
	switch {
	case !j.cell.Exists():
		return nil, fmt.Errorf("%w: the run has no part %d in turn %d", eserr.ErrInvalid, attempt.Part, attempt.Turn)
	case j.at.Attempt > attempt.Number:
		return nil, errSuperseded
	}
	block, err := aes.NewCipher(head.Secret)
	if err == nil {
		j.sealer, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil || len(attempt.Resume) == 0 || j.at.Done {
		return j, err
	}
	var beaten partState
	text, err := j.sealer.Open(nil, nil, attempt.Resume, []byte(j.cell.Key))
	if err == nil {
		err = json.Unmarshal(text, &beaten)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the cursor to resume from is not this part's: %w", eserr.ErrInvalid, err)
	}
	if beaten.Attempt == j.at.Attempt && beaten.Step > j.at.Step {
		beaten.Part = j.at.Part
		j.at = beaten
	}
	return j, nil
}

func (j *journal) counts() Beat {
	return Beat{Records: j.at.Progress.Result.Records, Links: j.at.Progress.Result.Links}
}

func (j *journal) move(progress Progress) {
	j.at.Progress = progress
	j.at.Step++
	if !j.writes {
		j.at.CopyIndices = maps.Clone(j.engine.copyIndices)
	}
}

func (j *journal) save(ctx context.Context) error {
	j.at.Step++
	tx := j.store.Begin()
	j.cell.Set(tx, j.at)
	return tx.Commit(ctx)
}

// advance notes the end of a batch. A run in one process has no journal.
func (j *journal) advance(ctx context.Context, progress Progress) error {
	if j == nil {
		return nil
	}
	if j.move(progress); j.ahead {
		graceful, cancel := withGrace(ctx)
		defer cancel()
		if err := j.save(graceful); err != nil {
			return err
		}
		j.ahead = false
	}
	beaten := j.at
	beaten.Part = Part{}
	text, err := json.Marshal(beaten)
	if err != nil {
		return err
	}
	beat := j.counts()
	beat.Sealed = j.sealer.Seal(nil, nil, text, []byte(j.cell.Key))
	j.beat(beat)
	return nil
}

// foresee has a batch counted ahead of its commit, by a worker whose result is empty. After an outage it
// stops the batch short of the commit, as a crash would, so that the next attempt takes it up again.
func (j *journal) foresee(outage error, count func(*worker)) error {
	if j == nil {
		return nil
	}
	var blank worker
	count(&blank)
	j.foreseen = blank.result
	return outage
}

// commitBatch commits the records of a batch that has been foreseen.
func (w *worker) commitBatch(ctx context.Context, tx *state.Tx) error {
	var unwitnessed error
	if !tx.Empty() {
		unwitnessed = w.witness(ctx, tx) // Without the commit, the batch's writes would be in doubt as well.
	}
	if j := w.journal; j != nil && !tx.Empty() {
		j.at.Step++
		j.ahead = true
		counted := j.at
		counted.Progress.Result = w.result.Plus(j.foreseen)
		j.cell.Set(tx, counted)
	}
	return cmp.Or(w.writer.Commit(ctx, tx), unwitnessed)
}
