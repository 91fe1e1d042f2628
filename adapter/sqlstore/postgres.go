package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
)

// lockPart holds a lock until the transaction ends. Its key is the schema's and the part's, so
// stores in other schemas do not wait. The timeout frees the lock of a client that has vanished.
// The planner is steered to the indexes, because its statistics know nothing of a table that is being
// filled, and it would scan the whole for every batch.
const lockPart = `SELECT pg_advisory_xact_lock(hashtext(?::text), hashtext(convert_from(?, 'UTF8'))),
	set_config('idle_in_transaction_session_timeout', '20s', true),
	set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`

// postgres keeps all text as bytea: it then holds any character whatever the database's encoding,
// and sorts by bytes whatever its collation.
type postgres struct {
	schema string
	// qualifier puts the schema before each table's name, so that no search path can lead elsewhere.
	qualifier *strings.Replacer
}

func newPostgres(ctx context.Context, pool *sql.DB) (postgres, error) {
	schema, err := sqlconn.SchemaOf(ctx, pool, "esthread_schema")
	quoted := sqltext.Name(schema)
	// An index is made in its table's schema, and cannot name one.
	return postgres{schema, strings.NewReplacer("INDEX esthread_", "INDEX esthread_", " esthread_", " "+quoted+".esthread_")}, err
}

// literal is an argument that the server parses, here an array. Every driver can send that.
type literal string

func (p postgres) prepare(ctx context.Context, statement string, args []any) (context.Context, string, []any) {
	converted := make([]any, len(args))
	for i, arg := range args {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(i+1), 1)
		switch value := arg.(type) {
		case string:
			converted[i] = []byte(value)
		case literal:
			converted[i] = string(value)
		default:
			converted[i] = arg
		}
	}
	return ctx, p.qualifier.Replace(statement), converted
}

func (postgres) columnTypes(schema string) string {
	return strings.NewReplacer("TEXT", "BYTEA", "BLOB", "BYTEA", "SEQUENCE", "BIGINT PRIMARY KEY").Replace(schema)
}

func (p postgres) tableCount() (string, []any) {
	return "SELECT count(*) FROM pg_tables WHERE tablename = 'esthread_schema' AND schemaname = ?::text", []any{literal(p.schema)}
}

// trimPage is needed because a driver reads all of a result, even the rows that nobody asks for.
func (postgres) trimPage(items string) string {
	return fmt.Sprintf(`SELECT id, version, owner, shapes, name, locator_index, locator_id,
		CASE WHEN sum(length(properties)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - length(properties) < %d THEN properties END
		FROM (%s) AS page ORDER BY id`, batchBytes, items)
}

func (postgres) contains(text, part string) string {
	return "position(" + part + " IN " + text + ") > 0"
}

func (postgres) beginRead() string { return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" }

// beginWrite names the isolation level, because under a stricter default the transaction would not
// see what was committed while it waited.
func (p postgres) beginWrite(tx *session, part string) error {
	if err := tx.run("BEGIN ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	return tx.run(lockPart, literal(p.schema), part)
}

// oneOf joins the keys. With = ANY, a plan cached for a small table compares every row with every key.
func (postgres) oneOf(keys []string, run func(string, []any) error) error {
	if len(keys) == 0 {
		return nil
	}
	var array []byte
	for _, key := range keys {
		array = appendElement(array, key)
	}
	return run(" IN (SELECT unnest(?::bytea[]))", []any{closeArray(array)})
}

// insert sends an array for each column, so that any number of rows is one prepared statement.
func (postgres) insert(tx *session, into table, cells []any, onConflict string) (written int64, err error) {
	if len(cells) == 0 {
		return 0, nil
	}
	const mostBytes = 16 << 20
	width := len(into.columns)
	casts := make([]string, width)
	for i, cell := range cells[:width] {
		casts[i] = "?::bytea[]"
		if _, isNumber := cell.(int64); isNumber {
			casts[i] = "?::bigint[]"
		}
	}
	statement := "INSERT INTO " + into.name + " (" + strings.Join(into.columns, ", ") + ") SELECT * FROM unnest(" +
		strings.Join(casts, ", ") + ")" + onConflict
	for len(cells) > 0 {
		arrays := make([][]byte, width)
		for size := 0; len(cells) > 0 && size < mostBytes; cells = cells[width:] {
			size = 0
			for i, cell := range cells[:width] {
				arrays[i] = appendElement(arrays[i], cell)
				size += len(arrays[i])
			}
		}
		args := make([]any, width)
		for i, array := range arrays {
			args[i] = closeArray(array)
		}
		count, err := tx.exec(statement, args...)
		if err != nil {
			return 0, err
		}
		written += count
	}
	return written, nil
}

func appendElement(array []byte, cell any) []byte {
	if cap(array)-len(array) < 1<<10 {
		array = slices.Grow(array, len(array)) // Left to append, a long array grows by a quarter at a time.
	}
	array = append(array, ',')
	switch value := cell.(type) {
	case int64:
		return strconv.AppendInt(array, value, 10)
	case string:
		return hex.AppendEncode(append(array, `\\x`...), []byte(value))
	case []byte:
		return hex.AppendEncode(append(array, `\\x`...), value)
	}
	panic("sqlstore: a cell is not a string, a []byte or an int64")
}

func closeArray(elements []byte) literal { return literal("{" + string(elements[1:]) + "}") }
