package sqlview

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
	"github.com/esthread/esthread/internal/value/digest"
)

// postgres keeps nothing in a session, so that it works behind a pooler.
type postgres struct {
	pool           *sql.DB
	schema, prefix string
	// role is the pool's, as a statement names it.
	role string
}

func newPostgres(ctx context.Context, pool *sql.DB, prefix string) (*postgres, error) {
	const oldest = 140000
	var (
		version int
		role    string
	)
	if err := queryRow(ctx, pool, "SELECT current_setting('server_version_num')::int, quote_ident(current_user)", nil, &version, &role); err != nil {
		return nil, err
	}
	if version < oldest {
		return nil, invalid("it needs PostgreSQL 14 or later, and this is %d", version/10000)
	}
	schema, err := sqlconn.SchemaOf(ctx, pool, prefix+"changes")
	return &postgres{pool: pool, schema: schema, prefix: prefix, role: role}, err
}

// own names one of the view's objects in a statement.
func (p *postgres) own(name string) string { return sqltext.Name(p.schema) + "." + p.prefix + name }

// ownText is the same as a string.
func (p *postgres) ownText(name string) string { return sqltext.PostgresText(p.own(name)) }

// spelling fixes the text of times and other values, whatever the session says.
var spelling = []string{
	"TimeZone = 'UTC'", "DateStyle = 'ISO, MDY'", "IntervalStyle = 'iso_8601'", "extra_float_digits = 1", "bytea_output = 'hex'",
}

// beginRead names the isolation level: under a stricter one, a table that was truncated and filled again
// while the query waited would look empty. A cached plan would suit a table's size of another time.
var beginRead = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL jit = off; " +
	"SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL " + strings.Join(spelling, "; SET LOCAL ")

func (p *postgres) reading(ctx context.Context, do func(*sql.Conn) error) error {
	return transact(ctx, p.pool, beginRead, do)
}

// writing is for one writer of the view's objects at a time. The timeout frees the locks of one that has vanished.
func (p *postgres) writing(ctx context.Context, do func(*sql.Conn) error) error {
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'; " +
		"SET LOCAL jit = off; SELECT pg_advisory_xact_lock(" + p.lockKey(writerLock) + ")"
	return transact(ctx, p.pool, begin, do)
}

// The view's advisory locks.
const (
	writerLock = iota
	// skipperLock is shared by the transactions that have made a change which was not noted.
	skipperLock
)

func (p *postgres) lockClass() int32 { return int32(digest.Bytes([]byte(p.own(""))) >> 33) }

func (p *postgres) lockKey(lock int) string { return fmt.Sprintf("%d, %d", p.lockClass(), lock) }

// arrayOf is an array as text, which every driver can send, and the server reads as the type that it needs.
func arrayOf[T string | int64](elements []T) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := lists.Map(elements, func(element T) string { return `"` + escape.Replace(fmt.Sprint(element)) + `"` })
	return "{" + strings.Join(quoted, ",") + "}"
}

func postgresKind(typeName string) valueKind {
	switch strings.ToLower(typeName) {
	case "int2", "int4", "int8":
		return integerValue
	case "numeric", "float4", "float8":
		return decimalValue
	case "text", "varchar", "bpchar":
		return textValue
	case "uuid":
		return uuidValue
	case "bool":
		return booleanValue
	case "date", "timestamp", "timestamptz":
		return timeValue
	case "json", "jsonb":
		return jsonValue
	case "bytea":
		return binaryValue
	}
	return otherValue
}
