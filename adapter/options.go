package adapter

import (
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/verify"
)

// Options holds what every operation takes. The zero value is a whole run with no log. Set it as in
//
//	VerifyOptions{Options: Options{Log: log}}
type Options struct {
	// IDs limits the run to these items and the links from them. See mapping.PublishedID for the id of
	// a document's item. Nil means every item, and an empty list that is not nil is refused.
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

// Progress says how far an operation has got.
type Progress struct {
	Operation Operation `json:"operation"`
	// Stage names the work in hand, for people.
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
