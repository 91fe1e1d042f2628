package plan

import (
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/verify"
)

// Operation names what a run does.
type Operation = verify.Operation

// The operations.
const (
	Publish     Operation = "publish"
	Refresh     Operation = "refresh"
	SoftRefresh Operation = "soft-refresh"
	Verify      Operation = "verify"
	Reset       Operation = "reset"
	Copying     Operation = "copy"
	// Resolve is only a name, for a publish or a refresh that has Conflicts.
	Resolve Operation = "resolve"
)

// Request is an operation with its options.
type Request struct {
	Operation       Operation
	Overwrite       bool
	Merge           bool
	All             bool
	DryRun          bool
	AllowMassDelete bool
	Full            bool
	IDs             []string
	Orphans         bool `json:",omitzero"`
	// Unsubscribe has a reset end the channel's subscriptions.
	Unsubscribe bool `json:"-"`
	// Conflicts, if there are any, are all that the run writes. A publish settles them for the index, and a
	// refresh for the thread.
	Conflicts []ledger.Listed `json:"-"`
	// Only, unless empty, is the one generation that the run compares, whole.
	Only string `json:"-"`
	// EmptyTarget says that a copy's target has never had a write.
	EmptyTarget bool `json:"-"`
	// BesideFresh says that a follower takes fresh changes amid the run, from a cursor of its own.
	BesideFresh bool `json:"-"`
	// Following is set in a follower's runs.
	Following *Following `json:"-"`
}

// Following is what a follower remembers from one run to the next.
type Following struct {
	// Peak is told how many records an index has, and gives the most that it has had of late.
	Peak func(index string, known int64) int64
	// Resting reports whether an item has failed, and is not yet due for another try.
	Resting func(itemID string) bool
	// Reviewed is the index, if any, whose held deletes are judged anew.
	Reviewed string
}

// KeepsHeld reports whether the run leaves an index's held deletes as they are.
func (r Request) KeepsHeld(index string) bool {
	deletesByName := r.Operation == Reset || r.Resolves()
	return !r.AllowMassDelete && !deletesByName && (r.Following == nil || r.Following.Reviewed != index)
}

// Writes reports whether the run takes the lease and changes anything, the ledger included.
func (r Request) Writes() bool { return !r.DryRun && r.Operation != Verify }

// Refreshes reports a refresh of either kind.
func (r Request) Refreshes() bool { return r.Operation == Refresh || r.Operation == SoftRefresh }

// Resolves reports a run that settles conflicts.
func (r Request) Resolves() bool { return len(r.Conflicts) > 0 }

// Name is what people know the run by.
func (r Request) Name() Operation {
	if r.Resolves() {
		return Resolve
	}
	return r.Operation
}

// Limited reports whether the run is for some items only.
func (r Request) Limited() bool { return len(r.IDs) > 0 }

// AdvancesCheckpoint reports whether the run looks at every change, and records what it leaves.
func (r Request) AdvancesCheckpoint() bool {
	return r.Writes() && r.Operation != Reset && !r.Limited() && r.Only == ""
}
