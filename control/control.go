// Package control reads the control index, which has one entry for each copy: a document that a channel
// wrote for an item born in the thread. The entry is why a copy is never taken for a native document.
//
// A channel keeps the index by itself. Use this package to ask which item a document stands for, or
// where an item's copies are.
package control

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/entries"
	stored "github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/mapping"
)

// DefaultIndex is the control index's name unless another is configured.
const DefaultIndex = "sbe_control_index"

// Config sets up an [Index]. Only Transport is required.
type Config struct {
	Transport esapi.Transport
	// Index names the control index. Empty means [DefaultIndex].
	Index string
	// Retry says how a failed request is tried again. Nil means five times, after a first pause of 2 s.
	Retry *esretry.Policy
	// Deprecated: Use Retry. Here zero means five retries, and a negative number none.
	Retries int
	// Deprecated: Use Retry.
	RetryDelay time.Duration

	_ [0]func()
}

// Entry ties a document to the item that it is a copy of.
type Entry struct {
	// Locator is the document.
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

	_ struct{}
}

// Record is one answer of a look-up.
type Record struct {
	// Found is false only where [Index.Get] found no entry.
	Found bool
	// ID is the entry's _id.
	ID    string
	Entry Entry
	// Err matches eserr.ErrInvalid for a damaged entry, and eserr.ErrNewerFormat for one of a later
	// release. Entry then has the fields that could be read. It does not end a stream.
	Err error

	_ [0]func()
}

// Index looks up entries. An index that does not exist has none. It is safe for concurrent use.
//
// [Index.Get] works in real time. The other look-ups are searches, which see what the server has made
// searchable. Their streams can be replayed, are in no order, hold a bounded number of entries at a time,
// and end with an error if the read fails.
type Index struct{ index *stored.Index }

// NewIndex checks the configuration. It sends no request.
func NewIndex(config Config) (*Index, error) {
	policy, err := entries.Policy(config.Retry, config.Retries, config.RetryDelay)
	if err != nil {
		return nil, err
	}
	index, err := stored.Open(config.Transport, cmp.Or(config.Index, DefaultIndex), policy)
	if err != nil {
		return nil, fmt.Errorf("control: %w", err)
	}
	return &Index{index}, nil
}

// Get returns one record for each document, in the same order.
func (x *Index) Get(ctx context.Context, documents []mapping.Locator) ([]Record, error) {
	found, err := x.index.Get(ctx, documents)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(found))
	for i, record := range found {
		records[i] = newRecord(record)
	}
	return records, nil
}

// OfItem streams the entries of an item's copies, on every channel.
func (x *Index) OfItem(ctx context.Context, itemID string) iter.Seq2[Record, error] {
	return newRecords(x.index.OfItem(ctx, itemID))
}

// OfChannel streams the entries of a channel's copies, and any that are too damaged to name a channel.
func (x *Index) OfChannel(ctx context.Context, channel string) iter.Seq2[Record, error] {
	return newRecords(x.index.OfChannel(ctx, channel))
}

func newRecords(found iter.Seq2[stored.Record, error]) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		found(func(record stored.Record, err error) bool { return yield(newRecord(record), err) })
	}
}

func newRecord(record stored.Record) Record {
	e := record.Entry
	return Record{Found: record.Found, ID: record.ID, Err: record.Err, Entry: Entry{
		Locator: e.Locator, Channel: e.Channel, ItemID: e.ItemID, Shape: e.Shape, Owner: e.Owner, Pending: e.Pending,
	}}
}
