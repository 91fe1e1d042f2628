package sqlview

import (
	"context"
	"database/sql"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sqlconn"
)

// dialect is all that differs between databases, for one view.
type dialect interface {
	catalog
	rowReader
	capture
	changeLog
}

func newDialect(ctx context.Context, pool *sql.DB, view string) (dialect, error) {
	kind, err := sqlconn.Recognize(ctx, pool)
	switch {
	case err != nil:
		return nil, err
	case kind == sqlconn.Postgres:
		return newPostgres(ctx, pool, prefixOf(view))
	}
	return newSQLite(ctx, pool, prefixOf(view))
}

// catalog answers questions about the schema. A query is in brackets.
type catalog interface {
	// table finds a table by a name as people type it.
	table(ctx context.Context, name string) (_ table, found bool, _ error)
	columnsOf(ctx context.Context, query string) ([]column, error)
	// tablesRead looks through views, and lists them too.
	tablesRead(ctx context.Context, query string) ([]table, error)
	foreignKeys(ctx context.Context) ([]foreignKey, error)
	// fingerprint changes with anything in the schema that the layout or its capture depends on.
	fingerprint(ctx context.Context, l *layout) (string, error)
	// nested is an expression that gathers rows into JSON: an array of objects, or one object.
	nested(columns []column, alias, fromWhere, orderBy string) string
}

// rowReader runs the view's queries.
type rowReader interface {
	// page gives the rows after a key, in the order of their ids. Without content they are only named.
	page(ctx context.Context, l *layout, after string, limit int, content bool, each func(row) bool) error
	lookUp(ctx context.Context, l *layout, ids []string, each func(row) bool) error
	// nameless gives a row that has no id, if there is one.
	nameless(ctx context.Context, l *layout) (properties []byte, _ error)
	// resolve gives a page of the ids that a query of a value and an id has for some values.
	resolve(ctx context.Context, via string, values []string, after string, limit int) ([]row, error)
	// withOldRows is a watch's Via, over rows as they were noted instead of its table.
	withOldRows(w *watch, rows []string) string
	// fits fails with a value error if the column of a query cannot have one of the values.
	fits(ctx context.Context, query, column string, values []string) error
	// isValueError reports an error that is due to some value, and not to the query or the connection.
	isValueError(err error) bool
}

// capture is the objects that note changes.
type capture interface {
	// steps gives all that a layout needs. The first step makes the tables.
	steps(ctx context.Context, l *layout) ([]installStep, error)
	// grants lets the present role use what another has installed.
	grants() []string
	// removal gives the steps that drop whatever the view has installed.
	removal(ctx context.Context) ([]installStep, error)
	// carryOut runs a step in one transaction.
	carryOut(ctx context.Context, step installStep) error
}

// changeLog reads what was captured. A mark is a point in the order of commits.
type changeLog interface {
	// pulse is cheap, and gives the same answer only if nothing was committed in between.
	pulse(ctx context.Context) (string, error)
	// present gives the present mark, and lets capture go on if it had reached its cap.
	present(ctx context.Context, l *layout) (position, error)
	// read gives the first changes after the position and up to its To, which it fills in if that is empty.
	read(ctx context.Context, at position, limit int) (_ []change, to string, _ error)
	backlog(ctx context.Context, at position) (thread.Backlog, error)
	// trim notes how far a reader has got, or with no mark forgets it, and drops what no reader needs.
	trim(ctx context.Context, l *layout, reader, mark string) error
}

// tableKind is zero for a plain table.
type tableKind int

const (
	// viewTable has no rows of its own.
	viewTable tableKind = iota + 1
	// opaqueTable has rows that no trigger sees, as a foreign table or a materialised view has.
	opaqueTable
)

type table struct {
	// sql is how a statement names it, label how a message does, and name is without the schema.
	sql, label, name string
	kind             tableKind
	// ancestors are the sql of the tables of which it is a partition or a child.
	ancestors []string
	columns   []column
	key       []string
}

// valueKind is how a column's values go into a document, and which field suits them.
type valueKind int

const (
	otherValue valueKind = iota
	integerValue
	decimalValue
	textValue
	uuidValue
	booleanValue
	timeValue
	jsonValue
	binaryValue
)

type column struct {
	name string
	// declared is its type in SQL, where it is a table's.
	declared string
	kind     valueKind
	// strict says that it holds only values of its kind.
	strict bool
}

// hasOneSpelling reports whether equal values are the same text, in any session.
func (c column) hasOneSpelling() bool { return c.kind == integerValue || c.kind == uuidValue }

// foreignKey has one column. Its tables are given by their labels.
type foreignKey struct{ table, column, parent, parentColumn string }

// row is one row of a query.
type row struct {
	// id is empty for null. key is what a page can begin after.
	id, key    string
	properties []byte
	routing    string
	fault      string
}

type installStep struct {
	// what names the objects, for people.
	what       string
	statements []string
	done       bool
}

// readerRow begins the name of a reader's row in the view's state.
const readerRow = "reader "

// change is one value that a trigger has noted.
type change struct {
	key          changeKey
	watch, value string
	// oldRow is set where a watch notes rows.
	oldRow string
}

// changeKey orders the changes between two marks.
type changeKey struct {
	Transaction int64 `json:"x,omitzero"`
	Number      int64 `json:"n,omitzero"`
}
