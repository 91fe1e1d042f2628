package adapter

import (
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/verify"
)

// Options holds what every operation takes. The zero value is a whole run with no log. Set it as in
//
//	VerifyOptions{Options: Options{Log: log}}
type Options struct {
	// Only limits the run to some items and the links from them, as in Only: adapter.Items(ids...).
	Only Selection
	// Deprecated: Use Only. Here a nil list means every item, and an empty one that is not nil is refused.
	IDs []string
	// Log, unless nil, receives an entry for each record that is not unchanged and, from verify, for
	// every record.
	Log verify.Log
	// OnProgress, unless nil, is called after each batch and with the final counts, on the operation's goroutine.
	OnProgress func(Progress)
	// Transport replaces the channel's for this operation, as for a user's own credentials. Nil keeps it.
	Transport esapi.Transport
	// Wait has a writing operation wait for its turn, instead of failing with eserr.ErrBusy. A follower makes
	// way for it.
	Wait bool

	_ [0]func()
}

// Selection is every item, as its zero value, or those that [Items] names.
type Selection struct {
	ids   []string
	named bool
}

// Items selects these items and no others. With no id it selects none, and a run on it does nothing and
// succeeds. See mapping.PublishedID for the id of a document's item.
func Items(ids ...string) Selection { return Selection{ids: slices.Clone(ids), named: true} }

// selection takes in the deprecated list. It reports false if both are given.
func (o Options) selection() (_ Selection, sound bool) {
	if o.IDs != nil {
		return Selection{ids: slices.Clone(o.IDs), named: true}, !o.Only.named
	}
	return o.Only, true
}

// PublishOptions holds the options of a publish.
type PublishOptions struct {
	Options
	// Overwrite also undoes the edits made to the items of native documents, and lets a copy win a
	// conflict with its subscribed item.
	Overwrite bool
	// DryRun works out and logs what would be done, and changes nothing, not even the ledger.
	DryRun bool
	// AllowMassDelete lets the run delete more than half of an index's known records.
	AllowMassDelete bool
	// Full compares everything, even where the change feeds would do.
	Full bool

	_ [0]func()
}

// RefreshOptions holds the options of a refresh. The zero value is a hard refresh.
type RefreshOptions struct {
	Options
	// Soft keeps the edits and deletes made in the index.
	Soft bool
	// Merge lets a soft refresh write an item's changes into a document that has edits of its own.
	Merge bool
	// DryRun, AllowMassDelete and Full are as in [PublishOptions].
	DryRun, AllowMassDelete, Full bool

	_ [0]func()
}

// VerifyOptions holds the options of a verify.
type VerifyOptions struct {
	Options

	_ [0]func()
}

// ResetOptions holds the options of a reset.
type ResetOptions struct {
	Options
	// All removes every subscribed copy, and not only those whose subscription has ended.
	All bool
	// Orphans also removes the copies for which neither thread nor ledger can vouch, as after the loss
	// of one of them. Without it they fail, since the wrong thread would look just the same.
	Orphans bool
	// Unsubscribe, with All, then ends every subscription of the channel, so that no refresh brings the copies
	// back. The thread must be a thread.Unsubscriber.
	Unsubscribe bool
	// DryRun is as in [PublishOptions].
	DryRun bool

	_ [0]func()
}

// Phase is a kind of work. A run goes through the phases in the order below, and can leave some out. A rebuild
// or a copy is several runs.
type Phase string

// The phases.
const (
	// PhaseChanges finds what has changed since the last run.
	PhaseChanges Phase = "changes"
	// PhaseRecords compares documents and items, and writes them.
	PhaseRecords Phase = "records"
	// PhaseLinks does the same for links.
	PhaseLinks Phase = "links"
	// PhaseDeletes carries out the deletes, which wait until their number is known.
	PhaseDeletes Phase = "deletes"
)

// Progress says how far an operation has got.
type Progress struct {
	Operation Operation `json:"operation"`
	// Phase is the kind of work in hand. Stage names that more closely, in words that any release can change.
	Phase Phase  `json:"phase,omitzero"`
	Stage string `json:"stage"`
	// Done is the number of records and links dealt with. Estimate is roughly how many records there
	// are, and zero where that is not known.
	Done     int64 `json:"done"`
	Estimate int64 `json:"estimate"`
	// Counts and Links are as in [Report], so far.
	Counts Counts `json:"counts"`
	Links  Counts `json:"links"`

	_ [0]func()
}
