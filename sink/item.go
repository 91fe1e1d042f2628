package sink

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/value/jsonscan"
)

// MaxIDBytes is the server's limit on the length of a document's id.
const MaxIDBytes = 512

// Action is what an item asks of the server.
type Action uint8

const (
	// Index stores a document, replacing any with its id.
	Index Action = iota
	// Create stores a document unless its id exists. Data streams take no other action.
	Create
	// Update changes part of a document.
	Update
	// Delete removes a document.
	Delete
)

// String gives the server's name for the action.
func (a Action) String() string {
	if a > Delete {
		return fmt.Sprintf("action %d", a)
	}
	return [...]string{"index", "create", "update", "delete"}[a]
}

// VersionType says how the server compares an item's version with the stored one.
type VersionType uint8

const (
	// Unversioned leaves the counting to the server.
	Unversioned VersionType = iota
	// External applies a write whose version is above the stored one.
	External
	// ExternalGTE also applies a write whose version equals the stored one.
	ExternalGTE
)

// Item is one write. It is copied when it is added, so the caller may reuse its Body.
type Item struct {
	// Action is Index by default.
	Action Action
	// Index names an index, an alias or a data stream.
	Index string
	// ID may be empty for Index and Create. The item then gets a new id, which its result carries,
	// and a resend cannot store it twice.
	ID string
	// ProvisionalID says that ID came from [NewID], and only keeps a later call from storing the item
	// again. The item is treated as one without an id, so the server may choose another.
	ProvisionalID bool
	// Body is a JSON object: the document or, for Update, the request, such as {"doc":{"n":2}}.
	// Delete takes none.
	Body json.RawMessage
	// Routing picks the shard. Empty means that the id does.
	Routing string
	// Pipeline names an ingest pipeline. Empty means the index's default.
	Pipeline string
	// IfSeqNo and IfPrimaryTerm make the write conditional on the document's last change. A term
	// of zero means no condition.
	IfSeqNo, IfPrimaryTerm int64
	// Version counts only with a VersionType, which Index and Delete can have.
	Version     int64
	VersionType VersionType
	// IgnoreExisting makes a Create of an existing id a Noop instead of a conflict. It does not
	// cover an id that a pipeline put in the place of the item's own.
	IgnoreExisting bool
	// RequireAlias refuses the write unless Index is an alias.
	RequireAlias bool
	// Tag comes back in the result, untouched: a line number, say.
	Tag int64

	_ [0]func()
}

// Check reports what would fail the item before it is sent, as a Client does for every item.
func (c *Client) Check(item Item) error {
	fault := item.addressFault()
	if fault == "" {
		fault = item.conditionFault()
	}
	if fault == "" && len(item.Body) > c.config.MaxItemBytes {
		return fmt.Errorf("%s: the document is %w: %d bytes, and the limit is %d",
			describe(item.Action, item.Index, item.ID), eserr.ErrTooLarge, len(item.Body), c.config.MaxItemBytes)
	}
	if fault == "" {
		fault = item.bodyFault()
	}
	if fault == "" {
		return nil
	}
	return fmt.Errorf("%s: %w: %s", describe(item.Action, item.Index, item.ID), eserr.ErrInvalid, fault)
}

func (item *Item) addressFault() string {
	switch {
	case item.Action > Delete:
		return "there is no such action"
	case item.Index == "":
		return "no index is named"
	case len(item.ID) > MaxIDBytes:
		return fmt.Sprintf("the id has %d bytes, and the limit is %d", len(item.ID), MaxIDBytes)
	case !utf8.ValidString(item.ID):
		return "the id is not UTF-8"
	case !utf8.ValidString(item.Index) || !utf8.ValidString(item.Routing) || !utf8.ValidString(item.Pipeline):
		return "the index, routing or pipeline is not UTF-8"
	case item.lacksID() && (item.Action == Update || item.Action == Delete || item.conditional()):
		return "it needs an id"
	}
	return ""
}

func (item *Item) conditionFault() string {
	switch {
	case item.IfSeqNo < 0 || item.IfPrimaryTerm < 0 || item.Version < 0:
		return "a sequence number, term or version cannot be negative"
	case item.IfSeqNo != 0 && item.IfPrimaryTerm == 0:
		return "IfSeqNo needs IfPrimaryTerm"
	case item.VersionType > ExternalGTE:
		return "there is no such version type"
	case item.Version != 0 && item.VersionType == Unversioned:
		return "Version needs a VersionType"
	case item.IfPrimaryTerm != 0 && item.VersionType != Unversioned:
		return "it cannot have both a condition and a version"
	case item.Action == Create && item.conditional():
		return "a create cannot have a condition or a version"
	case item.Action == Update && item.VersionType != Unversioned:
		return "an update cannot have a version"
	case item.IgnoreExisting && item.Action != Create:
		return "only a create can have IgnoreExisting"
	}
	return ""
}

func (item *Item) bodyFault() string {
	switch {
	case item.Action == Delete && len(item.Body) > 0:
		return "a delete takes no body"
	case item.Action == Delete:
		return ""
	case len(item.Body) == 0:
		return "the body is empty"
	}
	if !jsonscan.Valid(item.Body) {
		// The standard library words it better.
		return fmt.Sprintf("the body is not JSON: %v", json.Unmarshal(item.Body, new(json.RawMessage)))
	}
	if bytes.TrimSpace(item.Body)[0] != '{' {
		return fmt.Sprintf("the body is a JSON %s, not an object", jx.DecodeBytes(item.Body).Next())
	}
	return ""
}

func (item *Item) lacksID() bool { return item.ID == "" || item.ProvisionalID }

func (item *Item) conditional() bool {
	return item.IfPrimaryTerm != 0 || item.VersionType != Unversioned
}

// describe begins an item's error.
func describe(action Action, index, id string) string {
	const longest = 64
	if len(id) > longest {
		id = strings.ToValidUTF8(id[:longest], "") + "…"
	}
	if id == "" {
		return fmt.Sprintf("%s a document in %q", action, index)
	}
	return fmt.Sprintf("%s %q in %q", action, id, index)
}
