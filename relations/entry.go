// Package relations reads and encodes the relations index, which has one entry for each link between
// two documents.
//
// Channels write entries, and so do people: with any _id, with only the two locators, and into an index
// with any mapping. Use this package to follow a document's links in either direction, or to make an
// entry.
package relations

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/mapping"
)

// DefaultIndex is the relations index's name unless another is configured.
const DefaultIndex = "sbe_relations_index"

const formatVersion = 1

// Entry is a link from one document to another. It needs SourceLocator, and TargetLocator or
// TargetItemID. The rest may be empty.
type Entry struct {
	// SourceName, SourceShape and TargetName are labels for people.
	SourceName    string          `json:"sourceName"`
	SourceLocator mapping.Locator `json:"sourceLocator"`
	SourceShape   string          `json:"sourceShape"`
	// RelationExternalName is the link's name.
	RelationExternalName string `json:"relationExternalName"`
	TargetName           string `json:"targetName"`
	// TargetLocator is zero if the target has no document on this cluster.
	TargetLocator   mapping.Locator `json:"targetLocator"`
	TargetOwnership Ownership       `json:"targetOwnership"`

	// Channel is the name of the channel that wrote the entry.
	Channel string `json:"channel,omitzero"`
	// SourceItemID and TargetItemID name the two ends in the thread.
	SourceItemID string `json:"sourceItemId,omitzero"`
	TargetItemID string `json:"targetItemId,omitzero"`

	_ struct{}
}

// Ownership says where a link's target is authoritative. An empty Type or Status is stored as
// UNKNOWN, and an empty DataSourceType as ELASTICSEARCH.
type Ownership struct {
	Owner          string `json:"owner"`
	TopLevelDomain string `json:"topLevelDomain"`
	Channel        string `json:"channel"`
	Type           string `json:"type"`
	DataSource     string `json:"dataSource"`
	DataSourceType string `json:"dataSourceType"`
	Status         string `json:"status"`

	_ struct{}
}

// storedLocator is {} when zero, because an index that took the ids for dates would refuse "".
type storedLocator struct {
	Index string `json:"index,omitzero"`
	ID    string `json:"elasticsearchId,omitzero"`
}

// Encode gives the source to store. It refuses an entry that [Decode] would.
func (e Entry) Encode() (json.RawMessage, error) {
	owned := &e.TargetOwnership
	owned.Type, owned.Status = cmp.Or(owned.Type, "UNKNOWN"), cmp.Or(owned.Status, "UNKNOWN")
	owned.DataSourceType = cmp.Or(owned.DataSourceType, "ELASTICSEARCH")
	err := entries.CheckText(e.SourceName, e.SourceLocator.Index, e.SourceLocator.ID, e.SourceShape, e.RelationExternalName,
		e.TargetName, e.TargetLocator.Index, e.TargetLocator.ID, e.Channel, e.SourceItemID, e.TargetItemID,
		owned.Owner, owned.TopLevelDomain, owned.Channel, owned.Type, owned.DataSource, owned.DataSourceType, owned.Status)
	if err != nil {
		return nil, fmt.Errorf("relation entry from %q: %w", e.SourceLocator, err)
	}
	source, err := json.Marshal(struct {
		FormatVersion int `json:"formatVersion"`
		Entry
		TargetLocator storedLocator `json:"targetLocator"`
	}{formatVersion, e, storedLocator(e.TargetLocator)})
	if err != nil {
		return nil, err
	}
	if _, err := Decode("from "+e.SourceLocator.String(), source); err != nil {
		return nil, err
	}
	return source, nil
}

// Decode reads the entry that is stored under an _id. A number counts as its digits, a dotted key as
// the field inside the object, and null as left out. Unknown fields are passed over.
//
// An error names the entry and the field, matches eserr.ErrInvalid or eserr.ErrNewerFormat, and comes
// with the fields that could be read.
func Decode(id string, source json.RawMessage) (Entry, error) {
	fields := entries.Parse(source)
	fields.NumbersAsText = true
	fields.Version(formatVersion, false)
	entry := Entry{
		SourceName:           fields.Text("sourceName"),
		SourceLocator:        fields.Locator("sourceLocator"),
		SourceShape:          fields.Text("sourceShape"),
		RelationExternalName: fields.Text("relationExternalName"),
		TargetName:           fields.Text("targetName"),
		TargetOwnership:      decodeOwnership(fields),
		Channel:              fields.Text("channel"),
		SourceItemID:         fields.Text("sourceItemId"),
		TargetItemID:         fields.Text("targetItemId"),
	}
	if entry.TargetItemID == "" || fields.Text("targetLocator.index")+fields.Text("targetLocator.elasticsearchId") != "" {
		entry.TargetLocator = fields.Locator("targetLocator")
	}
	return entry, fields.Err("relation", id)
}

func decodeOwnership(fields *entries.Fields) Ownership {
	text := func(name string) string { return fields.Text("targetOwnership." + name) }
	return Ownership{
		Owner: text("owner"), TopLevelDomain: text("topLevelDomain"), Channel: text("channel"), Type: text("type"),
		DataSource: text("dataSource"), DataSourceType: text("dataSourceType"), Status: text("status"),
	}
}

// IndexBody is the body of the request that creates a relations index. It sets no shards or replicas,
// which serverless would refuse.
func IndexBody() json.RawMessage {
	const (
		// Past this length a keyword could be too large for the server, which would refuse the entry.
		keyword = `{"type":"keyword","ignore_above":8191}`
		locator = `{"properties":{"index":` + keyword + `,"elasticsearchId":` + keyword + `}}`
	)
	return fmt.Appendf(nil, `{
	"mappings": {"dynamic": false, "properties": {
		"formatVersion": {"type": "integer"}, "channel": %[1]s, "relationExternalName": %[1]s,
		"sourceName": %[1]s, "sourceLocator": %[2]s, "sourceItemId": %[1]s, "sourceShape": %[1]s,
		"targetName": %[1]s, "targetLocator": %[2]s, "targetItemId": %[1]s,
		"targetOwnership": {"properties": {
			"owner": %[1]s, "topLevelDomain": %[1]s, "channel": %[1]s, "type": %[1]s,
			"dataSource": %[1]s, "dataSourceType": %[1]s, "status": %[1]s
		}}
	}}
}`, keyword, locator)
}
