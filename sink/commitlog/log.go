package commitlog

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/sink"
)

const (
	// format is stored in every record, so that processes of two releases can share a store.
	format = 1
	// pageSize and pageBytes bound the records that are in memory for one chunk.
	pageSize  = 1000
	pageBytes = 4 << 20
	// mostNotified bounds the entities that wait for the job; the sweep finds the rest.
	mostNotified = 10_000
	maxNameBytes = 255
)

// Mode says what a log's entries become in the index.
type Mode uint8

const (
	// History makes a document of every entry.
	History Mode = iota
	// Latest keeps one document for each entity, with the entity as its id: that of the last entry.
	Latest
)

// LogConfig describes a log. Name, Store and Index are required.
type LogConfig struct {
	// Name keeps this log's records apart from others in the store. It is permanent.
	Name  string
	Store Store
	// Index is an index or an alias. A History log can also feed a data stream.
	Index string
	// Pipeline names an ingest pipeline. Empty means the index's default.
	Pipeline string
	// Mode is History by default.
	Mode Mode
	// SweepOnly leaves the log to the periodic sweep: nothing is indexed right after a commit.
	SweepOnly bool
	// WatchDeletes is how long each sweep of a Latest log checks that a deleted document has not been
	// brought back by a late request. Zero means 15 minutes.
	WatchDeletes time.Duration

	_ [0]func()
}

// Entry is one change to an entity.
type Entry struct {
	// Entity is the id of what changed: UTF-8 text of 1 to 512 bytes, without NUL.
	Entity string
	// Body is the document, a JSON object.
	Body json.RawMessage
	// Delete, in place of a Body, removes the entity's document from a Latest log's index.
	Delete bool

	_ [0]func()
}

// Log is a named sequence of entries that feeds one index. It is safe for concurrent use.
type Log struct {
	config LogConfig
	wake   chan struct{}

	mu       sync.Mutex
	notified map[string]struct{}
}

// NewLog checks the settings. A process that only appends needs no Job.
func NewLog(config LogConfig) (*Log, error) {
	switch {
	case config.Name == "" || len(config.Name) > maxNameBytes || !isText(config.Name):
		return nil, invalid("a log's Name must be text of 1 to %d bytes", maxNameBytes)
	case config.Store == nil:
		return nil, invalid("log %q needs a Store", config.Name)
	case config.Index == "" || !isText(config.Index):
		return nil, invalid("log %q needs an Index", config.Name)
	case config.Mode > Latest:
		return nil, invalid("log %q has a Mode that is neither History nor Latest", config.Name)
	case config.WatchDeletes < 0:
		return nil, invalid("log %q has a negative WatchDeletes", config.Name)
	}
	config.WatchDeletes = cmp.Or(config.WatchDeletes, 15*time.Minute)
	return &Log{config: config, wake: make(chan struct{}, 1), notified: map[string]struct{}{}}, nil
}

// Name is the log's name.
func (l *Log) Name() string { return l.config.Name }

// Append adds entries within the host's transaction. Call it after the statement that changes or
// locks the entity, so that its entries are numbered in the order of their commits. If an entry is
// invalid, none is added and the transaction is left untouched.
func (l *Log) Append(ctx context.Context, tx Tx, entries ...Entry) error {
	records, now := make([]Record, len(entries)), time.Now()
	for i, entry := range entries {
		if fault := l.fault(entry); fault != "" {
			return invalid("log %q, entity %.64q: %s", l.Name(), entry.Entity, fault)
		}
		records[i] = Record{Format: format, ID: sink.NewID(), Log: l.Name(), Entity: entry.Entity, State: Waiting, Appended: now, Marked: now}
		if !entry.Delete {
			records[i].Body = entry.Body
		}
	}
	return l.failure("append", l.config.Store.Append(ctx, tx, records))
}

func (l *Log) fault(entry Entry) string {
	switch {
	case entry.Entity == "" || len(entry.Entity) > sink.MaxIDBytes:
		return fmt.Sprintf("it has %d bytes, and must have 1 to %d", len(entry.Entity), sink.MaxIDBytes)
	case !isText(entry.Entity):
		return "it must be UTF-8 without NUL"
	case entry.Delete && l.config.Mode == History:
		return "a History log has no deletes; append a document that tells of it"
	case entry.Delete && len(entry.Body) > 0:
		return "a delete takes no body"
	case entry.Delete:
		return ""
	case !jsonscan.Valid(entry.Body):
		return fmt.Sprintf("the body is not JSON: %v", json.Unmarshal(entry.Body, new(json.RawMessage)))
	case bytes.TrimSpace(entry.Body)[0] != '{':
		return "the body is not a JSON object"
	}
	return ""
}

// Notify tells the job that a transaction with entries for the entities has committed. It never
// blocks. Without it the entries wait for the next sweep.
func (l *Log) Notify(entities ...string) {
	if l.config.SweepOnly {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entity := range entities {
		if len(l.notified) < mostNotified && entity != "" && len(entity) <= sink.MaxIDBytes && isText(entity) {
			l.notified[entity] = struct{}{}
		}
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) takeNotified() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.notified)
	return slices.Sorted(maps.Keys(l.notified))
}

// Commit is Append, the transaction's commit and Notify. If it fails, the caller rolls back.
func (l *Log) Commit(ctx context.Context, tx *sql.Tx, entries ...Entry) error {
	if err := l.Append(ctx, tx, entries...); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return l.failure("commit", err)
	}
	for _, entry := range entries {
		l.Notify(entry.Entity)
	}
	return nil
}

// Backlog tells how much is waiting and parked, and for how long.
func (l *Log) Backlog(ctx context.Context) (Backlog, error) {
	backlog, err := l.config.Store.Backlog(ctx, l.Name())
	return backlog, l.failure("count", err)
}

// Parked lists the entries that the server rejected for good, by entity. An error is the last pair.
// The loop may call Retry and Drop.
func (l *Log) Parked(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for page, err := range l.pages(ctx, &Query{State: Parked}) {
			if err != nil {
				yield(Record{}, err)
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// Retry lets parked records wait again, as after a change to the mapping. Those that are gone, or in
// a Latest log have a later entry, are not indexed.
func (l *Log) Retry(ctx context.Context, parked ...Record) error {
	if err := l.checkParked(parked); err != nil {
		return err
	}
	if err := l.mark(ctx, parked, Waiting); err != nil {
		return err
	}
	for _, record := range parked {
		l.Notify(record.Entity)
	}
	return nil
}

// Drop deletes parked records for good.
func (l *Log) Drop(ctx context.Context, parked ...Record) error {
	if err := l.checkParked(parked); err != nil {
		return err
	}
	_, err := l.remove(ctx, parked)
	return err
}

func (l *Log) checkParked(records []Record) error {
	for _, record := range records {
		if record.Log != l.Name() || record.State != Parked {
			return invalid("record %q is not one that log %q listed as parked", record.ID, l.Name())
		}
	}
	return nil
}

// pages reads the query's records a page at a time. The loop may narrow query.Entities.
func (l *Log) pages(ctx context.Context, query *Query) iter.Seq2[[]Record, error] {
	query.Log, query.Limit, query.MaxBytes = l.Name(), pageSize, pageBytes
	return func(yield func([]Record, error) bool) {
		for {
			page, err := l.config.Store.Read(ctx, *query)
			if err = cmp.Or(err, checkFormats(page)); err != nil {
				yield(nil, l.failure("read", err))
				return
			}
			if len(page) == 0 || !yield(page, nil) || len(page) < pageSize && bodyBytes(page) < pageBytes {
				return
			}
			query.AfterEntity, query.AfterSeq = page[len(page)-1].Entity, page[len(page)-1].Seq
		}
	}
}

func bodyBytes(records []Record) (size int) {
	for i := range records {
		size += len(records[i].Body)
	}
	return size
}

func checkFormats(records []Record) error {
	for _, r := range records {
		if r.Format > format {
			return fmt.Errorf("record %d was %w: its format is %d, and this release reads %d", r.Seq, eserr.ErrNewerFormat, r.Format, format)
		}
	}
	return nil
}

func (l *Log) remove(ctx context.Context, records []Record) ([]string, error) {
	if len(records) == 0 {
		return nil, nil
	}
	removed, err := l.config.Store.Remove(ctx, records)
	return removed, l.failure("remove", err)
}

func (l *Log) mark(ctx context.Context, records []Record, state State) error {
	if len(records) == 0 {
		return nil
	}
	records, now := slices.Clone(records), time.Now()
	for i := range records {
		records[i].State, records[i].Marked = state, now
		if state != Parked {
			records[i].Reason = ""
		}
	}
	return l.failure("mark", l.config.Store.Mark(ctx, records))
}

func (l *Log) failure(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("commit log %q: %s: %w", l.Name(), step, sqlconn.Explain(err))
}

// isText reports whether every database can keep s in a text column.
func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func invalid(format string, args ...any) error {
	return fmt.Errorf("commit log: %w: %s", eserr.ErrInvalid, fmt.Sprintf(format, args...))
}
