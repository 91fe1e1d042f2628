// Package reconcile holds the rules of sync. It reads and writes nothing: what was observed goes in, and
// the writes, the next record and the log's entry come out.
//
// A record moves one way, and each form embeds the one before it:
//
//	Candidate ──Identify──▶ Identified ──Observe──▶ Observed ──Plan──▶ Planned ──▶ Applied ──Record──▶ ledger
//
// A link does the same, from [ObservedLink] on. Package decide has the tables that both share.
package reconcile

import (
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Rules are those of one run. They keep caches, so each goroutine needs its own.
type Rules struct {
	config  *plan.Config
	plan    *plan.Plan
	request plan.Request
	scope   *plan.Scope
	marks   Marks
	table   decide.Rules
	policy  policy
	shapes  map[string]*Shape
	// disputes holds a resolve's conflicts, by their document.
	disputes map[mapping.Locator][]ledger.Listed
}

// Marks holds the writes in doubt that are not noted in their records, as a dry run cannot note them.
type Marks struct {
	Documents map[mapping.Locator]bool
	Links     map[mapping.Link]bool
}

// policy holds the rules that a mirror, a copy and a two-way channel each have in a form of their own.
type policy interface {
	// identify gives a document its role, item and shape.
	identify(o *Identified)
	// rewound gives the sides whose history has broken since a record's base.
	rewound(record *ledger.Record, index *side.Index, document *side.Document) decide.Sides
	// ends reports whether a copy that is none of its item's homes has lost its subscription.
	ends(o *Observed) bool
	// recordedShape is the shape that the record is to remember.
	recordedShape(o *Observed) string
	// takesServersChanges reports whether what the server makes of a write can go back to the thread.
	takesServersChanges() bool
	// planSync decides what a run that writes does with a record.
	planSync(p *Planned) error
	// insist has a document written where the values alone do not show that it must be.
	insist(p *Planned)
	// qualify completes what verify has found.
	qualify(p *Planned, finding *verify.Entry)
}

// NewRules returns the rules of a planned run.
func NewRules(config *plan.Config, p *plan.Plan, scope *plan.Scope, marks Marks) *Rules {
	r := &Rules{config: config, plan: p, request: p.Request, scope: scope, marks: marks, shapes: map[string]*Shape{}}
	r.table = decide.Rules{Operation: decide.HardRefresh, Overwrite: p.Request.Overwrite, Merge: p.Request.Merge}
	r.policy, r.disputes = twoWay{r}, byDocument(p.Request.Conflicts)
	switch {
	case config.Copy != nil:
		r.policy = copying{r}
	case config.Mirror():
		r.table.Operation, r.policy = decide.Mirror, mirror{r}
	case p.Request.Operation == plan.Publish:
		r.table.Operation = decide.Publish
	case p.Request.Operation == plan.SoftRefresh:
		r.table.Operation = decide.SoftRefresh
	}
	return r
}

// Clone gives the same rules for another goroutine.
func (r *Rules) Clone() *Rules { return NewRules(r.config, r.plan, r.scope, r.marks) }

func (r *Rules) marked(row *ledger.Row) bool { return row.Marked || r.marks.Documents[row.Locator] }
