package run

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/source"
)

// Parts divides a stage, given the totals of the stages before it.
func Parts(ctx context.Context, r *step.Run, stage plan.Stage, total report.Result) (parts []plan.Part, _ error) {
	for _, index := range indicesOf(r.Plan, stage) {
		partitions, err := partitionsOf(ctx, r, stage, index, total)
		if err != nil {
			return nil, err
		}
		why, lasts := whyHoldDeletes(r, index.Name, total)
		for _, partition := range partitions {
			parts = append(parts, plan.Part{
				Name: fmt.Sprintf("%s %d", stage, len(parts)), Stage: stage, Index: index.Name, Partition: partition,
				HoldDeletes: why, HoldLasts: lasts,
			})
		}
	}
	return parts, nil
}

func indicesOf(p *plan.Plan, stage plan.Stage) []*plan.Index {
	switch stage {
	case plan.SweepLedger, plan.SweepIndex, plan.Unsettled, plan.DeleteRecords, plan.ResetKnown, plan.CompareSorted:
		return lists.Keep(p.EveryIndex()[:len(p.Indices)], func(index *plan.Index) bool { return p.Sweeps(index.Name) })
	case plan.ForgetRecords:
		return lists.Map(p.Former, func(name string) *plan.Index { return &plan.Index{Name: name} })
	case plan.CollectDocuments, plan.CollectDeletes:
		return p.EveryIndex()
	case plan.SweepEntryRows, plan.SweepEntries, plan.SweepLinkRows, plan.SweepLinks,
		plan.UnsettledEntries, plan.UnsettledLinks, plan.DeleteLinks:
		return []*plan.Index{p.Relations}
	default:
		return []*plan.Index{{}} // The stage has one part, for no index.
	}
}

// partitionsOf gives a partition for each part that a stage has in an index. Only a scan has more than one.
func partitionsOf(
	ctx context.Context, r *step.Run, stage plan.Stage, index *plan.Index, total report.Result,
) ([]source.Partition, error) {
	needed := true
	switch stage {
	case plan.SweepIndex, plan.SweepEntries:
		// What others have written to an empty index since the plan is for the next run.
		if index.Missing || index.Unwritten && r.Request.Writes() {
			return nil, nil
		}
		return r.Cluster.Reader.Partitions(ctx, r.Cluster.Scan(index.Name, side.WithSource))
	case plan.CollectDocuments:
		return index.Changes, nil
	case plan.SweepLedger:
		// There may be no record, or the scan may have met them all. That proves nothing where the index has
		// no checkpoint, since it may not have been refreshed, and the scan may still show what was deleted.
		metAll := total.Met[index.Name] == index.Fingerprints
		needed = !metAll || index.Fingerprints != 0 && index.Checkpoint.Unavailable() != ""
	case plan.CollectDeletes:
		needed = len(index.Changes) > 0
	case plan.SweepEntryRows:
		needed = r.Request.Writes()
	case plan.ForgetRecords:
		needed = r.Request.AdvancesCheckpoint()
	case plan.DeleteRecords, plan.DeleteLinks:
		needed = r.Request.Writes() && total.Doomed[index.Name] > 0
	}
	if !needed {
		return nil, nil
	}
	return []source.Partition{{}}, nil
}
