package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/source"
)

// Stage is one kind of work. Each of a run's records is dealt with in exactly one.
type Stage string

// The stages of a full run, which between them meet every record.
const (
	// SweepThread takes the items that have no record.
	SweepThread Stage = "thread"
	// SweepIndex takes the documents.
	SweepIndex Stage = "documents"
	// SweepLedger takes the known records whose document is gone.
	SweepLedger Stage = "ledger"
	// GivenItems takes the items that the run is limited to, instead of those three.
	GivenItems Stage = "given items"

	// SweepEntryRows and SweepEntries note which link each relation entry names.
	SweepEntryRows Stage = "known entries"
	SweepEntries   Stage = "entries"
	// SweepLinkRows takes the known links, and SweepLinks the thread's other links.
	SweepLinkRows Stage = "known links"
	SweepLinks    Stage = "links"
)

// The stages of a delta run. The first three only note what needs a look.
const (
	CollectDocuments Stage = "changed documents"
	CollectItems     Stage = "changed items"
	CollectDeletes   Stage = "deleted documents"
	QueuedItems      Stage = "queued items"
	Unsettled        Stage = "unsettled records"
	UnsettledEntries Stage = "unsettled entries"
	UnsettledLinks   Stage = "unsettled links"
)

// Deletes come last, when the mass-delete guard knows their number.
const (
	DeleteLinks   Stage = "link deletes"
	DeleteRecords Stage = "deletes"
)

// The stages of a reset: copies with a control entry, and copies that only the ledger knows.
const (
	ResetControlled Stage = "copies"
	ResetKnown      Stage = "known copies"
)

// Stages lists the run's stages in order.
func (p *Plan) Stages() []Stage {
	records := []Stage{SweepThread, SweepIndex, SweepLedger}
	links := []Stage{SweepEntryRows, SweepEntries, SweepLinkRows, SweepLinks, DeleteLinks}
	switch {
	case p.Request.Operation == Reset:
		return []Stage{ResetControlled, ResetKnown}
	case len(p.Request.IDs) > 0:
		records = []Stage{GivenItems}
	case p.Delta:
		records = []Stage{CollectDocuments, CollectItems, CollectDeletes, QueuedItems, Unsettled}
		links = []Stage{UnsettledEntries, UnsettledLinks, DeleteLinks}
	}
	if p.Relations == nil {
		links = nil
	}
	return append(append(records, links...), DeleteRecords)
}

// Part is a share of a stage.
type Part struct {
	// Name is unique in the run.
	Name  string
	Stage Stage
	Index string
	// Partition is set in the stages that read an index.
	Partition source.Partition
	// HoldDeletes is why the part may delete nothing, if a guard has tripped.
	HoldDeletes string
}

// Progress is how far a part has got. A part that resumes from it repeats at most one batch.
type Progress struct {
	Result Result
	// Key is a cursor of the ledger or of the thread, and Hits one of a partition.
	Key  string
	Hits source.Cursor
}

// Parts divides a stage, given the totals of the stages before it.
func (e *Engine) Parts(ctx context.Context, plan *Plan, stage Stage, total Result) ([]Part, error) {
	var parts []Part
	add := func(index string, partitions ...source.Partition) {
		for _, partition := range partitions {
			parts = append(parts, Part{Name: fmt.Sprintf("%s %d", stage, len(parts)), Stage: stage, Index: index, Partition: partition})
		}
	}
	for _, index := range plan.indicesOf(stage) {
		switch {
		case stage == SweepIndex || stage == SweepEntries:
			if index.Missing {
				continue
			}
			partitions, err := e.cluster.Reader.Partitions(ctx, source.Request{Indices: []string{index.Name}})
			if err != nil {
				return nil, err
			}
			add(index.Name, partitions...)
		case stage == CollectDocuments:
			add(index.Name, index.Changes...)
		case stage == SweepLedger && total.Met[index.Name] == index.Fingerprints && (index.Fingerprints == 0 || index.Checkpoint.Unavailable() == ""):
			// There was no record, or a scan of the freshly refreshed index has met them all.
		case stage == CollectDeletes && len(index.Changes) == 0:
		case stage == SweepEntryRows && !plan.Request.writes():
		case (stage == DeleteRecords || stage == DeleteLinks) && (total.Doomed[index.Name] == 0 || !plan.Request.writes()):
		default:
			add(index.Name, source.Partition{})
		}
	}
	refusal := plan.massDelete(total)
	for i, part := range parts {
		switch {
		case refusal != nil:
			parts[i].HoldDeletes = refusal.Error()
		case e.mirror() && slices.Contains(total.Misplaced, part.Index):
			parts[i].HoldDeletes = "it is not deleted while an ingest pipeline sends this index's writes elsewhere, since it may be one of them"
		}
	}
	return parts, nil
}

func (p *Plan) indicesOf(stage Stage) []*IndexPlan {
	switch stage {
	case SweepLedger, SweepIndex, Unsettled, DeleteRecords, ResetKnown:
		return p.everyIndex()[:len(p.Indices)]
	case CollectDocuments, CollectDeletes:
		return p.everyIndex()
	case SweepEntryRows, SweepEntries, SweepLinkRows, SweepLinks, UnsettledEntries, UnsettledLinks, DeleteLinks:
		return []*IndexPlan{p.Relations}
	case SweepThread, GivenItems, CollectItems, QueuedItems, ResetControlled:
	}
	return []*IndexPlan{{}}
}

// RunPart carries out a part from where it stands, and reports its progress after each batch.
func (e *Engine) RunPart(ctx context.Context, plan *Plan, part Part, from Progress, report func(Progress)) (Progress, error) {
	w, err := e.newWorker(ctx, plan, part.Name)
	if err != nil {
		return from, err
	}
	w.part, w.result, w.cursor, w.report = part, from.Result.Plus(Result{}), from, report
	work, known := map[Stage]func(context.Context) error{
		SweepLedger: w.sweepLedger, SweepThread: w.sweepThread, SweepIndex: w.sweepIndex, GivenItems: w.givenItems,
		SweepEntryRows: w.sweepEntryRows, SweepEntries: w.sweepEntries, SweepLinkRows: w.sweepLinkRows, SweepLinks: w.sweepLinks,
		CollectDocuments: w.collectDocuments, CollectItems: w.collectItems, CollectDeletes: w.collectDeletes,
		QueuedItems: w.queuedItems, Unsettled: w.unsettled, UnsettledEntries: w.unsettledEntries, UnsettledLinks: w.unsettledLinks,
		DeleteLinks: w.unsettledLinks, DeleteRecords: w.unsettled,
		ResetControlled: w.resetControlled, ResetKnown: w.resetKnown,
	}[part.Stage]
	if !known {
		return from, fmt.Errorf("there is no stage %q", part.Stage)
	}
	clear(e.cluster.Writes)
	if err = work(ctx); err == nil {
		err = e.cluster.RefreshWritten(ctx)
	}
	w.result.Written = sumByIndex(w.result.Written, e.cluster.Writes)
	return w.progress(), err
}
