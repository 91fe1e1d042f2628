// Package control reads and encodes the entries of the control index, for the engine and for the public
// package of the same name.
package control

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/mapping"
)

const formatVersion = 1

// Entry ties a document to the item that it is a copy of.
type Entry struct {
	// Locator is the document. It, Channel and ItemID are required.
	Locator mapping.Locator `json:"locator"`
	// Channel is the name of the channel that wrote the document.
	Channel string `json:"channel"`
	ItemID  string `json:"itemId"`
	// Shape is the one of the item's shapes that this copy has.
	Shape string `json:"shape"`
	// Owner is the item's owner.
	Owner string `json:"owner"`
	// Pending says that the document's creation is not confirmed, so what is there may be another's.
	Pending bool `json:"pending"`
	// Digest is that of the document that a pending creation meant to write.
	Digest string `json:"digest,omitzero"`
}

// EntryID is the _id of a document's entry: 64 hexadecimal digits.
func EntryID(document mapping.Locator) string { return entries.ID(document.Index, document.ID) }

// Encode gives the source to store under [EntryID]. It refuses an entry that [Decode] would not give back.
func (e Entry) Encode() (json.RawMessage, error) {
	if err := entries.CheckText(e.Locator.Index, e.Locator.ID, e.Channel, e.ItemID, e.Shape, e.Owner, e.Digest); err != nil {
		return nil, fmt.Errorf("control entry for %q: %w", e.Locator, err)
	}
	source, err := json.Marshal(struct {
		FormatVersion int `json:"formatVersion"`
		Entry
	}{formatVersion, e})
	if err == nil && slices.Contains([]string{e.Locator.Index, e.Locator.ID, e.Channel, e.ItemID}, "") {
		_, err = Decode(EntryID(e.Locator), source) // It names the field.
	}
	if err != nil {
		return nil, err
	}
	return source, nil
}

// Decode reads the entry that is stored under an _id. An error names the entry and the field, matches
// eserr.ErrInvalid or eserr.ErrNewerFormat, and comes with the fields that could be read.
func Decode(id string, source json.RawMessage) (Entry, error) {
	fields := entries.Parse(source)
	fields.Version(formatVersion, true)
	entry := Entry{
		Locator: fields.Locator("locator"),
		Channel: fields.Required("channel"),
		ItemID:  fields.Required("itemId"),
		Shape:   fields.Text("shape"),
		Owner:   fields.Text("owner"),
		Pending: fields.Bool("pending"),
		Digest:  fields.Text("digest"),
	}
	if id != EntryID(entry.Locator) {
		fields.Fail("locator", "names another document than the entry's _id does")
	}
	return entry, fields.Err("control", id)
}

// IndexBody is the body of the request that creates a control index. It sets no shards or replicas,
// which serverless would refuse.
func IndexBody() json.RawMessage {
	return json.RawMessage(`{
	"mappings": {"dynamic": false, "properties": {
		"formatVersion": {"type": "integer"},
		"locator": {"properties": {"index": {"type": "keyword"}, "elasticsearchId": {"type": "keyword"}}},
		"channel": {"type": "keyword"},
		"itemId": {"type": "keyword", "ignore_above": 8191},
		"shape": {"type": "keyword", "ignore_above": 8191},
		"owner": {"type": "keyword", "ignore_above": 8191},
		"pending": {"type": "boolean"}
	}}
}`)
}
