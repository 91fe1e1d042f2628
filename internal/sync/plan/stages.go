package plan

import (
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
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

// GivenConflicts takes the records and links that a resolve is for.
const GivenConflicts Stage = "conflicts"

// Fresh takes the items that a follower's feed has just named. It is a run of its own.
const Fresh Stage = "fresh changes"

// CompareSorted is all of a verify whose sides should have the very same bytes: a diff's, or a rebuild's.
const CompareSorted Stage = "both sides"

// Deletes come last, when the mass-delete guard knows their number.
const (
	DeleteLinks   Stage = "link deletes"
	DeleteRecords Stage = "deletes"
)

// ForgetRecords removes those of the generations that are no longer kept.
const ForgetRecords Stage = "former records"

// The stages of a reset: copies with a control entry, and copies that only the ledger knows.
const (
	ResetControlled Stage = "copies"
	ResetKnown      Stage = "known copies"
)

// Deletes reports whether the stage carries out the deletes that the others have put off.
func (s Stage) Deletes() bool { return s == DeleteRecords || s == DeleteLinks }

// Phase is what hosts know the stage by. Stages come and go with releases, and these four names stay.
func (s Stage) Phase() string {
	switch s {
	case "":
		return ""
	case CollectDocuments, CollectItems, CollectDeletes:
		return "changes"
	case SweepEntryRows, SweepEntries, SweepLinkRows, SweepLinks, UnsettledEntries, UnsettledLinks:
		return "links"
	case DeleteLinks, DeleteRecords, ForgetRecords:
		return "deletes"
	}
	return "records"
}

// Stages lists the run's stages in order. Each begins when the one before it has ended.
func (p *Plan) Stages() []Stage {
	records := []Stage{SweepThread, SweepIndex, SweepLedger}
	links := []Stage{SweepEntryRows, SweepEntries, SweepLinkRows, SweepLinks, DeleteLinks}
	switch {
	case p.Request.Operation == Reset:
		return []Stage{ResetControlled, ResetKnown}
	case p.Request.Operation == Verify && (p.Copy || p.Request.Only != ""):
		return []Stage{CompareSorted}
	case p.Copy && p.Delta:
		records = []Stage{CollectDocuments, CollectDeletes, Unsettled}
	case p.Copy:
		records = []Stage{SweepIndex, SweepLedger}
	case p.Request.Resolves():
		records = []Stage{GivenConflicts}
		if !slices.ContainsFunc(p.Request.Conflicts, ledger.Listed.IsOfLink) {
			links = nil
		}
	case p.Request.Limited():
		records = []Stage{GivenItems}
	case p.Delta:
		records = []Stage{CollectDocuments, CollectItems, CollectDeletes, QueuedItems, Unsettled}
		links = []Stage{UnsettledEntries, UnsettledLinks, DeleteLinks}
	}
	if p.Relations == nil {
		links = nil
	}
	last := []Stage{DeleteRecords}
	if len(p.Former) > 0 {
		last = append(last, ForgetRecords)
	}
	return slices.Concat(records, links, last)
}

// Part is a share of a stage, which is independent of the others.
type Part struct {
	// Name is unique in the run.
	Name  string
	Stage Stage
	Index string
	// Partition is set in the stages that read an index.
	Partition source.Partition
	// HoldDeletes is why the part may delete nothing, if a guard has tripped.
	HoldDeletes string
	// HoldLasts says that it is a follower's guard, whose refusal stands in later runs too.
	HoldLasts bool `json:"-"`
	// DeletesAtOnce says that the part has too few items to trip the mass-delete guard.
	DeletesAtOnce bool `json:"-"`
}

// Cursor is how far a part has got.
type Cursor struct {
	// Key is a position in the ledger or the thread, and Hits one in a partition.
	Key  string
	Hits source.Cursor
}
