package commitlog

import (
	"context"
	"errors"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
)

// lookUp gets the entities' documents from where a Latest log keeps them.
func (f *feeder) lookUp(ctx context.Context, entities []string, withSource bool) ([]hits.Result, error) {
	refs := make([]hits.Ref, len(entities))
	for i, entity := range entities {
		refs[i] = hits.Ref{Index: f.config.Index, ID: entity, NoSource: !withSource}
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	documents, err := hits.Get(ctx, f.wire, refs)
	return documents, f.failure("index", err)
}

// unknown reports whether the look-up failed to tell if the document exists.
func unknown(document *hits.Result) bool {
	return document.Err != nil && !errors.Is(document.Err, eserr.ErrIndexNotFound)
}

// fetchSources gives their sources to the documents that may be trusted, if they are unchanged.
func (r *round) fetchSources(ctx context.Context, entities []string, documents []hits.Result) error {
	var wanted []string
	var targets []*hits.Result
	for i, entity := range entities {
		if r.open[entity].failedConditions >= trustAfter {
			wanted, targets = append(wanted, entity), append(targets, &documents[i])
		}
	}
	fetched, err := r.lookUp(ctx, wanted, true)
	for i, now := range fetched {
		if now.Found && now.SeqNo == targets[i].SeqNo && now.PrimaryTerm == targets[i].PrimaryTerm {
			targets[i].Source = now.Source
		}
	}
	return err
}

// findCreated counts as done the new documents that are where later entries will look for them. A
// pipeline may have put one elsewhere, and no reply tells of a changed routing.
func (r *round) findCreated(ctx context.Context) {
	entities := make([]string, len(r.created))
	for i := range r.created {
		entities[i] = r.created[i].Entity
	}
	documents, err := r.lookUp(ctx, entities, false)
	if err != nil {
		r.failWith(err)
	}
	for i := range documents {
		switch created := &r.created[i]; {
		case unknown(&documents[i]):
			r.fail(documents[i].Err)
		case documents[i].Found:
			r.done, created.found = append(r.done, created.Record), true
		default:
			r.again[created.Entity] = attempt{recordID: created.ID, missing: &created.result}
		}
	}
}
