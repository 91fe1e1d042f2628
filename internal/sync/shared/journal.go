package shared

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// journal keeps a part's progress. A beat can be lost, and then its batches are repeated. That is exact
// only where they changed nothing: a repeat passes over the records that the run has dealt with, and so
// would lose their failures and their waiting deletes. A batch that changes the ledger therefore stores
// the progress in the same commit, which also shuts out an attempt that was given up for dead.
type journal struct {
	store  *ledger.Store
	cell   *ledger.Cell[partState]
	sealer cipher.AEAD
	run    *step.Run
	beat   func(Beat)
	// at is the state after the last whole batch.
	at partState
	// ahead says that the ledger may count more than at does.
	ahead bool
}

func (s Shared) openJournal(ctx context.Context, r *step.Run, head runHead, attempt Attempt) (*journal, error) {
	cells, err := ledger.Scratch[partState](ctx, s.store(), s.Run, partName(attempt.Turn, attempt.Part))
	if err != nil {
		return nil, err
	}
	j := &journal{store: s.storeFor(head.Request), run: r, cell: cells[0], at: cells[0].Value}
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

func (j *journal) move(progress pipeline.Progress) {
	j.at.Progress = progress
	j.at.Step++
	if !j.run.Request.Writes() {
		j.at.CopyIndices = j.run.Scope.CopyShapes()
	}
}

func (j *journal) save(ctx context.Context) error {
	j.at.Step++
	tx := j.store.Begin()
	j.cell.Set(tx, j.at)
	return tx.Commit(ctx)
}

// Advance notes the end of a batch, and beats.
func (j *journal) Advance(ctx context.Context, progress pipeline.Progress) error {
	j.move(progress)
	if j.ahead {
		graceful, cancel := step.WithGrace(ctx)
		defer cancel()
		if err := j.save(graceful); err != nil {
			return err
		}
		j.ahead = false
	}
	beaten := j.at
	beaten.Part = plan.Part{}
	text, err := json.Marshal(beaten)
	if err != nil {
		return err
	}
	beat := j.counts()
	beat.Sealed = j.sealer.Seal(nil, nil, text, []byte(j.cell.Key))
	j.beat(beat)
	return nil
}

// Commit stores the progress with the batch.
func (j *journal) Commit(tx *ledger.Tx, result report.Result) {
	j.at.Step++
	j.ahead = true
	counted := j.at
	counted.Progress.Result = result
	j.cell.Set(tx, counted)
}
