package shared

import (
	"context"
	"errors"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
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
	Records, Links report.Counts
	// Sealed holds the cursor and the messages, encrypted with a key that ends with the run.
	Sealed []byte `json:",omitzero"`
}

// partState is a part's entry in the ledger, and what a beat seals.
type partState struct {
	Part     plan.Part `json:",omitzero"`
	Progress pipeline.Progress
	// Attempt and Step order the accounts of a part.
	Attempt, Step int
	CopyIndices   map[string]string `json:",omitzero"`
	Done          bool
}

var errSuperseded = errors.New("a later attempt has taken over the part")

// RunPart carries out a part from where earlier attempts left it, and calls beat after each batch.
func (s Shared) RunPart(ctx context.Context, attempt Attempt, beat func(Beat)) (done Beat, err error) {
	err = step.RetryContended(ctx, func() (err error) {
		done, err = s.tryPart(ctx, attempt, func(b Beat) {
			attempt.Resume = b.Sealed
			beat(b)
		})
		return err
	})
	return done, err
}

func (s Shared) tryPart(ctx context.Context, attempt Attempt, beat func(Beat)) (Beat, error) {
	r, head, err := s.join(ctx)
	if err != nil {
		return Beat{}, err
	}
	j, err := s.openJournal(ctx, r, head.Value, attempt)
	if err != nil {
		return Beat{}, err
	}
	if j.at.Done {
		return j.counts(), nil
	}
	resumed := j.at.Attempt > 0
	j.at.Attempt, j.beat = attempt.Number, beat
	if err := j.save(ctx); err != nil {
		return Beat{}, err
	}
	r.Scope.AddCopyShapes(j.at.CopyIndices)
	from := j.at.Progress
	if j.at.Part.Stage == plan.ResetControlled {
		// It has no cursor, and meets again all that has not been removed.
		from.Result.Records.Unchanged, from.Result.Records.Failed = 0, 0
		if !r.Request.Writes() {
			from = pipeline.Progress{}
		}
	}
	progress, err := pipeline.Run(ctx, r, j.at.Part, pipeline.Options{From: from, Journal: j})
	if err == nil && resumed && r.Request.Writes() {
		var earlier []string
		earlier, err = catchUp(ctx, r)
		progress.Result.Created = lists.SortedDistinct(append(earlier, progress.Result.Created...))
	}
	graceful, cancel := step.WithGrace(ctx)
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
func catchUp(ctx context.Context, r *step.Run) (created []string, _ error) {
	names := lists.SortedKeys(r.Scope.CopyShapes())
	if !r.Plan.NoControl {
		names = append(names, r.Config.ControlIndex)
	}
	for _, planned := range r.Plan.EveryIndex() {
		index, err := r.Cluster.Appeared(ctx, planned.Name)
		if err != nil {
			return nil, err
		}
		names = append(names, planned.Name)
		if planned.Missing && !index.Missing() {
			created = append(created, planned.Name)
		}
	}
	for _, name := range lists.Distinct(names) {
		if err := r.Cluster.Refresh(ctx, name); err != nil {
			return nil, err
		}
	}
	return created, nil
}
