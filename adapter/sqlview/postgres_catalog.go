package sqlview

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
)

// relationLabel is the name of the relation c, with its schema where the search path does not lead to it.
const relationLabel = `CASE WHEN pg_table_is_visible(%[1]s.oid) THEN '' ELSE
	(SELECT nspname || '.' FROM pg_namespace WHERE oid = %[1]s.relnamespace) END || %[1]s.relname`

// describeTables is completed by a condition on c, the relation, and n, its schema.
var describeTables = `SELECT json_build_object(
	'SQL', format('%I.%I', n.nspname, c.relname), 'Name', c.relname, 'Kind', c.relkind,
	'Label', ` + fmt.Sprintf(relationLabel, "c") + `,
	'Ancestors', (WITH RECURSIVE up (oid) AS (
			SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
			UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = up.oid)
		SELECT json_agg(format('%I.%I', nspname, relname))
		FROM up JOIN pg_class parent USING (oid) JOIN pg_namespace s ON s.oid = parent.relnamespace),
	'Columns', (SELECT json_agg(json_build_object(
			'Name', attname, 'Declared', format_type(atttypid, atttypmod), 'Type', typname) ORDER BY attnum)
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Key', (SELECT json_agg(attname ORDER BY array_position(conkey, attnum))
		FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = c.oid AND contype = 'p'))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND `

type postgresTable struct {
	SQL, Name, Label, Kind string
	Ancestors, Key         []string
	Columns                []struct{ Name, Declared, Type string }
}

func tablesWhere(ctx context.Context, on querier, condition string, args ...any) (tables []table, _ error) {
	texts, err := queryTexts(ctx, on, describeTables+condition+" ORDER BY n.nspname, c.relname", args...)
	for _, text := range texts {
		var found postgresTable
		if err := json.Unmarshal([]byte(text), &found); err != nil {
			return nil, err
		}
		t := table{sql: found.SQL, label: found.Label, name: found.Name, ancestors: found.Ancestors, key: found.Key}
		switch found.Kind {
		case "v":
			t.kind = viewTable
		case "m", "f":
			t.kind = opaqueTable
		}
		for _, c := range found.Columns {
			t.columns = append(t.columns, column{name: c.Name, declared: c.Declared, kind: postgresKind(c.Type)})
		}
		tables = append(tables, t)
	}
	return tables, err
}

// table takes a name letter for letter if it can, and otherwise as SQL would.
func (p *postgres) table(ctx context.Context, name string) (table, bool, error) {
	for _, condition := range []string{
		"c.relname::text = $1 AND pg_table_is_visible(c.oid)", "n.nspname || '.' || c.relname = $1", "c.oid = to_regclass($1)",
	} {
		tables, err := tablesWhere(ctx, p.pool, condition, name)
		if len(tables) > 0 {
			return tables[0], true, nil
		}
		if err != nil && !sqlconn.IsMistake(err) {
			return table{}, false, err
		}
	}
	return table{}, false, nil
}

// uncached keeps a driver from using a statement that it prepared for columns which have since changed.
func uncached(statement string) string { return statement + " -- " + rand.Text() }

func (p *postgres) columnsOf(ctx context.Context, query string) (columns []column, err error) {
	err = p.reading(ctx, func(conn *sql.Conn) (err error) {
		columns, err = describe(ctx, conn, uncached("SELECT * FROM "+query+" AS d LIMIT 0"), postgresKind)
		return err
	})
	for i := range columns {
		columns[i].strict = true
	}
	return columns, err
}

// tablesRead asks which locks the query takes. Only a row shows those of the functions that it calls, so it
// tries for one first.
func (p *postgres) tablesRead(ctx context.Context, query string) (tables []table, err error) {
	const locked = "c.oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')"
	for _, try := range []string{
		"SET LOCAL statement_timeout = '1s'; SELECT * FROM " + query + " AS d LIMIT 1; SET LOCAL statement_timeout = 0",
		"SELECT * FROM " + query + " AS d LIMIT 0",
	} {
		err = p.reading(ctx, func(conn *sql.Conn) (err error) {
			if err = execute(ctx, conn, try); err == nil {
				tables, err = tablesWhere(ctx, conn, locked)
			}
			return err
		})
		if err == nil {
			break
		}
	}
	return tables, err
}

var listForeignKeys = `SELECT ` + fmt.Sprintf(relationLabel, "c") + `, a.attname, ` + fmt.Sprintf(relationLabel, "parent") + `, b.attname
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_class parent ON parent.oid = confrelid
JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = conkey[1]
JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = confkey[1]
WHERE contype = 'f' AND cardinality(conkey) = 1 AND conparentid = 0 ORDER BY 1, a.attnum`

func (p *postgres) foreignKeys(ctx context.Context) ([]foreignKey, error) {
	return scanForeignKeys(ctx, p.pool, listForeignKeys)
}

// withDescendants gives the relations that have the names in $1, with their partitions and children.
const withDescendants = `WITH RECURSIVE tree (oid) AS (
	SELECT to_regclass(name)::oid FROM unnest($1::text[]) AS name
	UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid) `

// readFingerprint takes the xmin of a catalog's row for its version, which so shows a change that was
// undone again. TRUNCATE gives a table another file. A server that has started again, or recovered from a
// crash and so reset its statistics, may have been restored or may have lost commits.
const readFingerprint = withDescendants + `SELECT md5(concat_ws(' ',
	extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
	(SELECT oid FROM pg_database WHERE datname = current_database()),
	(SELECT sum(xmin::text::bigint) FROM pg_enum),
	(SELECT sum(xmin::text::bigint) FROM pg_proc WHERE proname = ANY ($3::name[])),
	(SELECT string_agg(concat_ws(':', tree.oid,
		(SELECT relfilenode FROM pg_class WHERE oid = tree.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = tree.oid AND attnum > 0),
		(SELECT sum(xmin::text::bigint) FROM pg_rewrite WHERE ev_class = tree.oid),
		(SELECT sum(f.xmin::text::bigint) FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
			JOIN pg_proc f ON (f.tableoid, f.oid) = (refclassid, refobjid) WHERE ev_class = tree.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_inherits WHERE inhrelid = tree.oid),
		(SELECT sum(t.xmin::text::bigint + (SELECT xmin::text::bigint FROM pg_proc WHERE oid = tgfoid))
			FROM pg_trigger t WHERE tgrelid = tree.oid AND tgname::text = ANY ($2::text[]))), ' ' ORDER BY tree.oid)
	FROM tree)))`

func (p *postgres) fingerprint(ctx context.Context, l *layout) (fingerprint string, _ error) {
	relations := lists.Map([]string{"changes", "state", "count", "ceiling", "skips"}, p.own)
	for _, t := range l.tables {
		// Partitions are found through their parent, and which of them a query locks depends on its rows.
		if !slices.ContainsFunc(l.tables, func(other table) bool { return slices.Contains(t.ancestors, other.sql) }) {
			relations = append(relations, t.sql)
		}
	}
	triggers := lists.Map(l.watches, func(w *watch) string { return p.prefix + w.key })
	err := queryRow(ctx, p.pool, readFingerprint, []any{arrayOf(relations), arrayOf(triggers), arrayOf(l.calls)}, &fingerprint)
	return fingerprint, err
}

func (*postgres) nested(columns []column, alias, fromWhere, orderBy string) string {
	object := "json_build_object(" + objectArguments(columns, alias, sqltext.PostgresText) + ")"
	if orderBy != "" {
		object = "json_agg(" + object + " ORDER BY " + orderBy + ")"
	}
	return "(SELECT " + object + " " + fromWhere + ")"
}
