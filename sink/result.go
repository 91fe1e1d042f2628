package sink

import (
	"errors"
	"fmt"
)

var (
	// ErrClosed means that an item came after Close.
	ErrClosed = errors.New("the writer is closed")
	// ErrDiscarded means that the server answered with success but kept the document out of its
	// index: an ingest pipeline dropped it, or it went to a failure store.
	ErrDiscarded = errors.New("the server discarded the document")
)

// Outcome is what became of an item. All but Failed are successes.
type Outcome uint8

const (
	// Failed comes with an error.
	Failed Outcome = iota
	// Created means that the document is new.
	Created
	// Updated means that a document was replaced or changed.
	Updated
	// Deleted means that a document was removed.
	Deleted
	// NotFound means that there was no document to delete.
	NotFound
	// Noop means that an update changed nothing, or that IgnoreExisting applied.
	Noop
	// AlreadyApplied means that the server reported a conflict, but the document reads back as the
	// item would have left it: the request was repeated on its way, or someone wrote the same.
	AlreadyApplied
	// Superseded means that the server put off an unconditional index or delete, and applied a later
	// one of the same document from the same request, which left nothing to do.
	Superseded

	outcomes = iota
)

// String gives the outcome in lower case, such as "not_found".
func (o Outcome) String() string {
	if o >= outcomes {
		return fmt.Sprintf("outcome %d", o)
	}
	return [...]string{"failed", "created", "updated", "deleted", "not_found", "noop", "already_applied", "superseded"}[o]
}

// Result is the one answer to an item.
type Result struct {
	// Tag and Action are the item's.
	Tag    int64
	Action Action
	// Index is the concrete index if the server named one, else the item's.
	Index string
	// ID is the one that the server named, else the item's or the one that it was given. An ingest
	// pipeline can change both. It can change the routing too, which no reply tells.
	ID      string
	Outcome Outcome
	// SeqNo, PrimaryTerm and Version describe the document after the write. A term of zero means
	// that they are not known.
	SeqNo, PrimaryTerm, Version int64
	// Err is nil unless the outcome is Failed. A refusal by the server is an *eserr.ServerError.
	Err error
	// MaybeApplied is set on a failure if a request with the item may have been carried out, as when
	// its reply was lost. Otherwise no send that this process could see was applied.
	MaybeApplied bool
	// BadItem is set on a failure that is the item's own, so that sending it again is of no use:
	// invalid JSON, its size, a mapping error, a conflict, a pipeline's verdict. It is not set when
	// the server, the credentials or a whole index are at fault.
	BadItem bool

	_ [0]func()
}

// Stats counts a writer's items. Accepted is always the sum of Succeeded, Failed and Pending.
type Stats struct {
	Accepted, Succeeded, Failed, Pending int64
	// Requests and Bytes count bulk requests and their bodies, retries included.
	Requests, Bytes int64

	_ struct{}
}
