package commitlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/sink"
)

// A Latest log does not use its row numbers as versions: they restart with the table, and the server
// forgets a deleted document's version after index.gc_deletes. Each round goes instead:
//
//  1. Note the document's sequence number.
//  2. Read the entity's records, and remove all but the last.
//  3. Write the last, on the condition that the sequence number still holds.
//  4. Remove it, unless there was a conflict; then start again.
//
// Whoever wrote a later record before step 1 had removed ours, so step 2 does not see it; whoever
// writes one after step 1 fails our condition. That leaves a write to an absent document, which has
// no number to hold on to and could bring back one that was deleted meanwhile. Three things cover it:
// it yields to the server's memory of a delete; its sender undoes it on finding its record gone; and
// a delete's record stays to be checked by later sweeps, in case that sender has died.

// mostRounds is only reached if some other program keeps writing the same documents.
const mostRounds = 10

// trustAfter is the number of failed conditions after which a document that equals the record counts
// as written: a transport that repeats every request makes every write conflict with itself. Sooner,
// the document could be a suspect of another sweeper, which would undo it. By the third condition
// on one record, nobody who read an earlier delete can still hold a valid sequence number.
const trustAfter = 3

// attempt is what one round tells the next about an entity.
type attempt struct {
	conflicted bool
	// failedConditions counts the rounds in a row in which the record of this id lost its condition.
	recordID         string
	failedConditions int
	// suspect is a document that we made from a record which someone else removed meanwhile.
	suspect *sink.Result
	// missing is a document that we made from the record, and did not find afterwards.
	missing *sink.Result
}

func (a attempt) afterConflict(recordID string, conditional bool) attempt {
	next := attempt{conflicted: true, recordID: recordID}
	if conditional {
		next.failedConditions = 1
		if a.recordID == recordID {
			next.failedConditions += a.failedConditions
		}
	}
	return next
}

func (f *feeder) indexLatest(ctx context.Context, entities []string) (progressed bool, failure error) {
	open := make(map[string]attempt, len(entities))
	for _, entity := range entities {
		open[entity] = attempt{}
	}
	for range mostRounds {
		r := round{feeder: f, open: open, again: map[string]attempt{}}
		err := r.run(ctx)
		progressed, failure = progressed || r.progressed, cmp.Or(failure, r.firstFailure, err)
		if open = r.again; err != nil || len(open) == 0 {
			return progressed, failure
		}
	}
	return progressed, f.failure("index", fmt.Errorf("%w: %d documents keep changing, or a pipeline moves them", eserr.ErrConflict, len(open)))
}

// round is one pass through the four steps for a chunk.
type round struct {
	*feeder
	part

	open, again  map[string]attempt
	progressed   bool
	firstFailure error
}

// part is the share of a round whose records are in memory together.
type part struct {
	items []sink.Item
	// sources has each item's record. That of an undoing has only the entity.
	sources                 []Record
	done, watched, rejected []Record
	created                 []creation
	failed                  bool
}

type creation struct {
	Record

	result sink.Result
	found  bool
}

func (r *round) run(ctx context.Context) error {
	entities := slices.Sorted(maps.Keys(r.open))
	documents, err := r.lookUp(ctx, entities, false)
	if err != nil {
		return err
	}
	for len(entities) > 0 {
		last, count, err := r.compact(ctx, entities)
		if err != nil {
			return err
		}
		r.part = part{}
		if err := r.write(ctx, entities[:count], slices.Clone(documents[:count]), last); err != nil {
			return err
		}
		settled := len(r.done)+len(r.watched)+len(r.rejected) > 0
		if r.failed && !settled {
			break // In an outage, each further part would wait out the same retries.
		}
		r.progressed = r.progressed || settled
		entities, documents = entities[count:], documents[count:]
	}
	return nil
}

func (r *round) write(ctx context.Context, entities []string, documents []hits.Result, last map[string]Record) error {
	if err := r.fetchSources(ctx, entities, documents); err != nil {
		return err
	}
	for i, entity := range entities {
		record, recorded := last[entity]
		switch document := &documents[i]; {
		case unknown(document):
			r.fail(document.Err)
		case document.Found && document.PrimaryTerm == 0:
			r.fail(invalid("index %q has no sequence numbers, which a Latest log needs", document.Index))
		case !recorded:
			r.planUndoing(entity, document)
		case record.State != Parked:
			r.plan(record, document)
		}
	}
	for i, result := range r.client.Write(ctx, r.items...) {
		r.take(r.sources[i], r.items[i].IfPrimaryTerm != 0, result)
	}
	r.findCreated(ctx)
	return r.finish(ctx)
}

func (r *round) fail(err error) { r.failWith(r.failure("index", err)) }

func (r *round) failWith(err error) { r.firstFailure, r.failed = cmp.Or(r.firstFailure, err), true }

// moved is the reason to park a record whose document no later one would find.
func moved(record Record, result *sink.Result) Record {
	return withReason(record, fmt.Errorf("a pipeline changed the document's id, index or routing, which a Latest log cannot follow: "+
		"the server answered %s for %q in %q", result.Outcome, result.ID, result.Index))
}

func (r *round) plan(record Record, document *hits.Result) {
	item := sink.Item{Index: r.config.Index, Pipeline: r.config.Pipeline, ID: record.Entity, Body: record.Body}
	if record.Body == nil {
		item.Action = sink.Delete
	}
	before := r.open[record.Entity]
	switch {
	case before.recordID == record.ID && before.failedConditions >= trustAfter && record.Body != nil && digest.Equal(document.Source, record.Body):
		r.done = append(r.done, record)
		return
	case before.recordID == record.ID && before.missing != nil && !document.Found:
		r.rejected = append(r.rejected, moved(record, before.missing))
		return
	case document.Found:
		item.IfSeqNo, item.IfPrimaryTerm = document.SeqNo, document.PrimaryTerm
	case record.Body == nil && (before.conflicted || record.State == Watched || document.Err != nil):
		r.deleted(record)
		return
	case before.conflicted:
		// The delete that the server remembers came before this round, and so before the record.
		item.Action = sink.Create
	default:
		// Version 1 passes only if the server knows neither the document nor a delete of it.
		item.Version, item.VersionType = 1, sink.External
	}
	r.items, r.sources = append(r.items, item), append(r.sources, record)
}

// planUndoing deletes a suspect document that is unchanged. Whoever removed its record has since
// written a later one, or this one again; as the document shows no such write, it came before ours.
func (r *round) planUndoing(entity string, document *hits.Result) {
	suspect := r.open[entity].suspect
	if suspect == nil || !document.Found || document.SeqNo != suspect.SeqNo || document.PrimaryTerm != suspect.PrimaryTerm {
		return
	}
	r.sources = append(r.sources, Record{Entity: entity})
	r.items = append(r.items, sink.Item{
		Action: sink.Delete, Index: r.config.Index, ID: entity, IfSeqNo: suspect.SeqNo, IfPrimaryTerm: suspect.PrimaryTerm,
	})
}

func (r *round) take(record Record, conditional bool, result sink.Result) {
	switch {
	case result.ID != record.Entity && (result.Err == nil || errors.Is(result.Err, eserr.ErrConflict)):
		r.rejected = append(r.rejected, moved(record, &result))
	case errors.Is(result.Err, eserr.ErrConflict):
		r.again[record.Entity] = r.open[record.Entity].afterConflict(record.ID, conditional)
	case result.Err != nil && (!result.BadItem || record.ID == ""):
		r.fail(result.Err)
	case result.Err != nil:
		r.rejected = append(r.rejected, withReason(record, result.Err))
	case record.ID == "":
	case record.Body == nil:
		r.deleted(record)
	case result.Outcome == sink.Created:
		r.created = append(r.created, creation{Record: record, result: result})
	default:
		r.done = append(r.done, record)
	}
}

func (r *round) deleted(record Record) {
	switch {
	case record.State != Watched:
		r.watched = append(r.watched, record)
	case time.Since(record.Marked) >= r.config.WatchDeletes:
		r.done = append(r.done, record)
	}
}

func (r *round) finish(ctx context.Context) error {
	removed, err := r.remove(ctx, r.done)
	if err != nil {
		return err
	}
	slices.Sort(removed)
	for i := range r.created {
		created := &r.created[i]
		if _, ours := slices.BinarySearch(removed, created.ID); !ours && created.found {
			r.again[created.Entity] = attempt{suspect: &created.result}
		}
	}
	return errors.Join(r.mark(ctx, r.watched, Watched), r.park(ctx, r.rejected))
}
