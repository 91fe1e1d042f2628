package commitlog

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// Tx is the host's open transaction, such as an *sql.Tx. Its results must count the rows.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// State is where a record stands. The values are stored.
type State string

const (
	// Waiting records are yet to be indexed.
	Waiting State = "waiting"
	// Parked records were rejected for good, and stay until the host retries or drops them.
	Parked State = "parked"
	// Watched records are deletes that are done. They stay for a while, so that a sweep can undo a
	// write that reaches the server late.
	Watched State = "watched"
)

// Record is an entry as it is stored.
type Record struct {
	// Format is the version of the record's meaning. The store keeps it, and the log refuses a newer one.
	Format int
	// ID is unique for all time, whatever happens to the table. In a History log it is the
	// document's id.
	ID string
	// Seq is given by the store. It is positive, and above that of every record that the entity had
	// when this one was appended. Records need not commit in its order.
	Seq    int64
	Log    string
	Entity string
	// Body is nil for a delete.
	Body  json.RawMessage
	State State
	// Reason says why a record is parked. It can quote values of the document.
	Reason string
	// Appended and Marked, the time of the last change of State, are kept to the millisecond.
	Appended, Marked time.Time

	_ [0]func()
}

// Query picks records of one log.
type Query struct {
	Log string
	// Entities narrows the records to these entities, unless it is nil.
	Entities []string
	// State narrows the records to this state, unless it is empty.
	State State
	// AfterEntity and AfterSeq leave out the records up to and including that place in the order.
	AfterEntity string
	AfterSeq    int64
	// Limit is the most to return, and positive.
	Limit int
	// MaxBytes, unless it is zero, lets the store stop after the record with which the bodies reach
	// that size. A store that ignores it costs memory.
	MaxBytes int

	_ [0]func()
}

// EntityQuery asks for one page of a log's entities.
type EntityQuery struct {
	Log string
	// After leaves out the entities up to and including it.
	After string
	// Limit is the most to return, and positive.
	Limit int

	_ [0]func()
}

// Backlog describes what a log holds.
type Backlog struct {
	// Waiting and Parked count entries.
	Waiting, Parked int64
	// Oldest is when the oldest waiting entry was appended. It is zero if none waits.
	Oldest time.Time

	_ struct{}
}

// Age is how long the oldest entry has waited, or zero.
func (b Backlog) Age() time.Duration {
	if b.Oldest.IsZero() {
		return 0
	}
	return max(time.Since(b.Oldest), 0)
}

// Store keeps the records of any number of logs. It must be safe for concurrent use, by several
// processes too. Each call is atomic, and sees all that was committed before it: a lagging replica
// will not do. Entities are compared and ordered as bytes. Remove and Mark touch only records whose
// ID and Seq both match, since a recreated table gives out its numbers again.
type Store interface {
	// Append inserts the records in order, within the host's transaction, giving each its Seq.
	Append(ctx context.Context, tx Tx, records []Record) error
	// Entities lists in order the entities that have a record which is not parked.
	Entities(ctx context.Context, query EntityQuery) ([]string, error)
	// Read returns records in the order of Entity and Seq.
	Read(ctx context.Context, query Query) ([]Record, error)
	// Remove deletes the records, and returns the IDs of those that were still there.
	Remove(ctx context.Context, records []Record) ([]string, error)
	// Mark stores the State, Reason and Marked of those records that are still there.
	Mark(ctx context.Context, records []Record) error
	// Backlog counts a log's records.
	Backlog(ctx context.Context, log string) (Backlog, error)
}
