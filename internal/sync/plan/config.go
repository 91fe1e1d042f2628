// Package plan says what a run is to do: the channel's settings, the request, what the run found when it
// began, and which documents are the channel's. A plan and its parts are plain data, so that another
// process can take them up.
package plan

import (
	"encoding/json"
	"log/slog"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Config is a channel's settings, checked and with every default filled in.
type Config struct {
	Channel   string
	Transport esapi.Transport
	Reader    thread.Reader
	// Thread is nil in a mirror. Linker and Feed are nil where the host has none.
	Thread thread.Thread
	Linker thread.Linker
	Feed   thread.Feed
	Ledger thread.Ledger
	// Copy is set in place of them all where the other side is an index too.
	Copy *Copy
	// Joined says that a mirror has several readers, so that an item's id begins with its shape.
	Joined bool

	Indices        mapping.Indices
	Shapes         mapping.Shapes
	ControlIndex   string
	RelationsIndex string
	IndexSettings  json.RawMessage
	// Declared holds the definitions of a mirror's indices, by their listed names.
	Declared map[string]Declaration

	// BatchSize is the size of a page. A scan joins pages of small documents, up to LargestBatch.
	BatchSize, LargestBatch int
	// SideBySide allows several batches at once. A host that sets the size of one has bounded what is held.
	SideBySide bool

	Retry   retry.Policy
	Silence time.Duration
	Lease   time.Duration
	Logger  *slog.Logger
	// Log may be nil.
	Log verify.Log
}

// Copy is a source index, which is the one that is listed, and a target that stands where a thread would.
type Copy struct {
	Source, Target string
	// Transport reaches the target.
	Transport esapi.Transport
	// Query and Type, unless empty, choose among the source's documents.
	Query json.RawMessage
	Type  string
	// Recorded says that a verify has the copy's ledger, and passes over what has changed since it was copied.
	Recorded bool
}

// Mirror reports whether the channel is one-way, from a thread.
func (c *Config) Mirror() bool { return c.Thread == nil && c.Copy == nil }

// OneWay reports whether one side is the master, so that there are no conflicts and no control entries.
func (c *Config) OneWay() bool { return c.Thread == nil }

// JoinedID is the id of an item of one of a mirror's several readers. No such shape has a colon.
func JoinedID(shape, id string) string { return shape + ":" + id }

// SplitID undoes [JoinedID].
func SplitID(itemID string) (shape, id string) {
	shape, id, _ = strings.Cut(itemID, ":")
	return shape, id
}

// CopyID is the _id of an item's copies.
func (c *Config) CopyID(itemID string) string {
	if c.Joined {
		_, itemID = SplitID(itemID)
	}
	return mapping.CopyID(itemID)
}

// Reserved reports whether an index is one of the two that hold the channel's entries.
func (c *Config) Reserved(index string) bool {
	return index == c.ControlIndex || index == c.RelationsIndex
}

// IndexBody is the body of the request that makes an index for a shape.
func (c *Config) IndexBody(shape mapping.Shape) json.RawMessage {
	body := mapping.Object{{Name: "mappings", Value: shape.IndexMapping()}}
	if len(c.IndexSettings) > 0 {
		body = append(body, mapping.Member{Name: "settings", Value: c.IndexSettings})
	}
	return body.JSON()
}

// Digest covers all that decides which records a planned run has, and how they compare.
func (c *Config) Digest(p *Plan) digest.Sum {
	withGenerations := lists.SortedDistinct(lists.Map(p.Indices, func(index Index) string { return index.Listed }))
	withGenerations = lists.Keep(withGenerations, func(name string) bool { return name != "" })
	var choice string
	if c.Copy != nil {
		choice = c.Copy.Type + string(c.Copy.Query)
	}
	text, _ := json.Marshal(struct {
		Indices            mapping.Indices
		Shapes             mapping.Shapes
		Control, Relations string
		NoControl, Links   bool
		Joined             bool     `json:",omitzero"`
		WithGenerations    []string `json:",omitzero"`
		Choice             string   `json:",omitzero"`
	}{
		c.Indices, c.Shapes, c.ControlIndex, c.RelationsIndex, p.NoControl, p.Relations != nil, c.Joined,
		withGenerations, choice,
	})
	return digest.Bytes(text)
}
