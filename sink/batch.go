package sink

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/go-faster/jx"
)

// largestKeptBuffer stops one huge document from holding its memory for good.
const largestKeptBuffer = 16 << 20

// actionLine is about the size of one, without its names.
const actionLine = 160

// entry is an item in a batch, with its result so far.
type entry struct {
	Result

	// The item's two lines are lines[start:body] and lines[body:end].
	start, body, end int
	// revised, if there is one, is sent in place of the first line.
	revised []byte
	// These are as we send them. The result has the id and index that the server answered with.
	id, index, routing, pipeline string
	version                      int64

	conditional, versioned, generatedID, provisionalID, ignoreExisting, requireAlias bool
	// scripted marks an update that can have a further effect each time it is applied.
	scripted bool
	settled  bool
}

// replaces reports whether the entry leaves its document in a state that no earlier write affects.
func (e *entry) replaces() bool {
	return (e.Action == Index || e.Action == Delete) && !e.conditional
}

// renamed reports whether the server answered for another id than ours, as after an ingest pipeline.
func (e *entry) renamed() bool { return e.ID != e.id }

// revise gives an entry that came without an id another action line, and lets it be sent again.
func (e *entry) revise(action Action, id string) {
	e.revised = appendActionLine(nil, action, id, &Item{Index: e.index, Routing: e.routing, Pipeline: e.pipeline, RequireAlias: e.requireAlias})
	e.id, e.generatedID, e.settled, e.BadItem = id, action == Create, false, false
}

func (e *entry) size() int {
	if e.revised != nil {
		return len(e.revised) + e.end - e.body
	}
	return e.end - e.start
}

func (e *entry) describe() string { return describe(e.Action, e.index, e.ID) }

func (e *entry) succeed(outcome Outcome) {
	e.Outcome, e.Err, e.MaybeApplied, e.BadItem, e.settled = outcome, nil, false, false, true
}

func (e *entry) fail(err error) {
	e.Outcome, e.Err, e.settled = Failed, err, true
}

func (e *entry) reject(err error) {
	e.fail(err)
	e.BadItem = true
}

// batch is items in the form in which they are sent. Its memory is reused.
type batch struct {
	lines   []byte
	entries []entry
	// lent is set when a request failed, since the transport may then still be reading lines.
	lent            bool
	requests, bytes int64

	reply   []byte
	answers []answer
	// lastOfID serves delivery.choose.
	lastOfID map[string]*entry
}

var batchPool = sync.Pool{New: func() any { return &batch{lastOfID: map[string]*entry{}} }}

func newBatch() *batch { return batchPool.Get().(*batch) }

func (b *batch) release() {
	b.reset()
	batchPool.Put(b)
}

func (b *batch) reset() {
	if b.lent || cap(b.lines) > largestKeptBuffer {
		b.lines = nil
	}
	clear(b.entries)
	clear(b.lastOfID)
	b.lines, b.entries, b.lent, b.requests, b.bytes = b.lines[:0], b.entries[:0], false, 0, 0
}

// hasRoom estimates the item's size; delivery holds requests to the exact limit.
func (b *batch) hasRoom(config *Config, item *Item) bool {
	size := actionLine + len(item.Index) + len(item.ID) + len(item.Routing) + len(item.Pipeline) + len(item.Body)
	return len(b.entries) == 0 || !b.full(config) && len(b.lines)+size <= config.BatchBytes
}

func (b *batch) full(config *Config) bool {
	return len(b.entries) >= config.BatchItems || len(b.lines) >= config.BatchBytes
}

// add copies an item into the batch or, if the check found a fault, only its failure.
func (b *batch) add(item *Item, fault error) {
	b.entries = append(b.entries, entry{
		Result: Result{Tag: item.Tag, Action: item.Action, Index: item.Index, ID: item.ID},
		start:  len(b.lines),
		id:     item.ID, index: item.Index, routing: item.Routing, pipeline: item.Pipeline, version: item.Version,
		conditional: item.conditional(), versioned: item.VersionType != Unversioned,
		generatedID: item.lacksID(), provisionalID: item.ProvisionalID,
		ignoreExisting: item.IgnoreExisting, requireAlias: item.RequireAlias,
	})
	e := &b.entries[len(b.entries)-1]
	if fault != nil {
		e.reject(fault)
		return
	}
	action := item.Action
	if e.generatedID {
		// A create is what a data stream takes, and a repeat of it writes nothing.
		action = Create
	}
	if e.id == "" {
		e.id = NewID()
		e.ID = e.id
	}
	if need := len(item.Body) + actionLine; cap(b.lines)-len(b.lines) < need {
		// Left to append, a batch would grow by quarters and be copied five times over.
		b.lines = slices.Grow(b.lines, max(need, len(b.lines)))
	}
	b.lines = appendActionLine(b.lines, action, e.ID, item)
	e.body = len(b.lines)
	if action != Delete {
		b.lines = appendBodyLine(b.lines, item.Body)
	}
	e.end = len(b.lines)
	e.scripted = action == Update && parseUpdate(item.Body).Script != nil
}

func appendActionLine(lines []byte, action Action, id string, item *Item) []byte {
	w := jx.Writer{Buf: lines}
	w.RawStr(`{"`)
	w.RawStr(action.String())
	w.RawStr(`":{"_index":`)
	w.Str(item.Index)
	if id != "" {
		w.RawStr(`,"_id":`)
		w.Str(id)
	}
	if item.Routing != "" {
		w.RawStr(`,"routing":`)
		w.Str(item.Routing)
	}
	if item.Pipeline != "" && action != Delete {
		w.RawStr(`,"pipeline":`)
		w.Str(item.Pipeline)
	}
	if item.IfPrimaryTerm != 0 {
		w.RawStr(`,"if_seq_no":`)
		w.Int64(item.IfSeqNo)
		w.RawStr(`,"if_primary_term":`)
		w.Int64(item.IfPrimaryTerm)
	}
	if item.VersionType != Unversioned {
		w.RawStr(`,"version":`)
		w.Int64(item.Version)
		w.RawStr(`,"version_type":`)
		w.Str([...]string{External: "external", ExternalGTE: "external_gte"}[item.VersionType])
	}
	if item.RequireAlias && action != Delete {
		w.RawStr(`,"require_alias":true`)
	}
	w.RawStr("}}\n")
	return w.Buf
}

// appendBodyLine keeps the body's bytes unless it has a line break, which would shift the framing.
func appendBodyLine(lines, body []byte) []byte {
	if bytes.IndexByte(body, '\n') < 0 {
		return append(append(lines, body...), '\n')
	}
	compacted := bytes.NewBuffer(lines)
	_ = json.Compact(compacted, body) // The body was checked.
	return append(compacted.Bytes(), '\n')
}

// update is the parts of an update's body that decide whether it can be repeated and recognised.
type update struct {
	Doc, Script jx.Raw
}

func parseUpdate(body []byte) update {
	var parsed update
	_ = jx.DecodeBytes(body).ObjBytes(func(d *jx.Decoder, key []byte) (err error) { // The body was checked.
		switch string(key) {
		case "doc":
			parsed.Doc, err = d.Raw()
		case "script":
			parsed.Script, err = d.Raw()
		default:
			err = d.Skip()
		}
		return err
	})
	return parsed
}

// sortable is base 64 with its digits in ASCII order.
var sortable = base64.NewEncoding("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz")

// NewID returns a unique document id, as given to an item that has none. It has 96 random bits
// after the time, because ids that share a prefix are cheaper to index.
func NewID() string {
	var raw [18]byte
	// The offset keeps a hyphen, which reads as a flag in a shell, out of the first place.
	binary.BigEndian.PutUint64(raw[:], uint64(time.Now().UnixMilli()+1<<46)<<16) //nolint:gosec // Positive.
	_, _ = rand.Read(raw[6:])
	var text [24]byte
	sortable.Encode(text[:], raw[:])
	return string(text[:])
}
