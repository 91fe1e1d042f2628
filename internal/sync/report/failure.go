package report

import (
	"fmt"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Failure is what an entry of the log is about, and its reason.
type Failure struct {
	ItemID  string          `json:",omitzero"`
	Locator mapping.Locator `json:",omitzero"`
	Link    mapping.Link    `json:",omitzero"`
	Reason  string
}

// FailureOf leaves out the entry's values.
func FailureOf(entry verify.Entry) Failure {
	return Failure{ItemID: entry.ItemID, Locator: entry.Locator, Link: entry.Link, Reason: entry.Reason}
}

func (f Failure) String() string {
	switch {
	case f.Locator != mapping.Locator{}:
		return fmt.Sprintf("document %q of %q: %s", f.Locator.ID, f.Locator.Index, f.Reason)
	case f.Link != mapping.Link{}:
		return fmt.Sprintf("link %q from %q to %q: %s", f.Link.Name, f.Link.Source, f.Link.Target, f.Reason)
	}
	return fmt.Sprintf("item %q: %s", f.ItemID, f.Reason)
}

// Naming is a result that names failures, and counts none.
func Naming(failures []Failure) Result {
	return Result{Failures: lists.Map(failures, Failure.String), Failed: failures}
}
