package sqlview

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
)

func (*postgres) idOf(l *layout) string { return "d." + sqltext.Name(l.id.name) }

// selectRows gives each row's id, routing and document.
func (p *postgres) selectRows(l *layout) string {
	routing := "NULL"
	if l.routing.name != "" {
		routing = "d." + sqltext.Name(l.routing.name)
	}
	fields := lists.Map(l.columns, func(c column) string {
		name := sqltext.Name(c.name)
		switch {
		case c.kind == binaryValue:
			return "replace(encode(d." + name + ", 'base64'), chr(10), '') AS " + name
		case c.declared == namedAsJSON:
			return "d." + name + "::json AS " + name
		}
		return "d." + name
	})
	return fmt.Sprintf("SELECT %s::text, %s::text, row_to_json(fields.*)::text FROM %s AS d, LATERAL (SELECT %s) AS fields",
		p.idOf(l), routing, l.config.Query, strings.Join(fields, ", "))
}

// postgresKey begins a row's key, so that none is empty.
const postgresKey = "="

func (p *postgres) rows(ctx context.Context, statement string, args []any, each func(row) bool) error {
	return p.reading(ctx, func(conn *sql.Conn) error {
		return query(ctx, conn, statement, args, func(rows *sql.Rows) error {
			var (
				id, routing sql.NullString
				properties  []byte
			)
			if err := rows.Scan(&id, &routing, &properties); err != nil {
				return err
			}
			if !each(row{id: id.String, key: postgresKey + id.String, routing: routing.String, properties: properties}) {
				return errEnough
			}
			return nil
		})
	})
}

func (p *postgres) page(ctx context.Context, l *layout, after string, limit int, content bool, each func(row) bool) error {
	id, statement := p.idOf(l), p.selectRows(l)
	if !content {
		statement = "SELECT " + id + "::text, NULL, NULL FROM " + l.config.Query + " AS d"
	}
	if after == "" {
		return p.rows(ctx, fmt.Sprintf("%s WHERE %s IS NOT NULL ORDER BY %[2]s LIMIT $1", statement, id), []any{limit}, each)
	}
	statement = fmt.Sprintf("%s WHERE %s > $2 ORDER BY %[2]s LIMIT $1", statement, id)
	return p.rows(ctx, statement, []any{limit, strings.TrimPrefix(after, postgresKey)}, each)
}

// storable leaves out the texts that no column can hold, and that some drivers refuse to send.
func storable(values []string) string {
	return arrayOf(lists.Keep(values, func(value string) bool {
		return utf8.ValidString(value) && !strings.Contains(value, "\x00")
	}))
}

func (p *postgres) lookUp(ctx context.Context, l *layout, ids []string, each func(row) bool) error {
	return p.rows(ctx, p.selectRows(l)+" WHERE "+p.idOf(l)+" = ANY ($1)", []any{storable(ids)}, each)
}

func (p *postgres) nameless(ctx context.Context, l *layout) (properties []byte, _ error) {
	condition := p.idOf(l) + " IS NULL"
	if l.id.kind == textValue {
		condition += " OR " + p.idOf(l) + " = ''"
	}
	err := p.rows(ctx, p.selectRows(l)+" WHERE "+condition+" LIMIT 1", nil, func(r row) bool {
		properties = r.properties
		return true
	})
	return properties, err
}

func (p *postgres) resolve(ctx context.Context, via string, values []string, after string, limit int) (rows []row, _ error) {
	if !slices.ContainsFunc(values, func(value string) bool { return value != "" }) {
		return nil, nil
	}
	condition, args := "id IS NOT NULL", []any{storable(lists.Keep(values, func(value string) bool { return value != "" })), limit}
	if after != "" {
		condition, args = "id > $3", append(args, strings.TrimPrefix(after, postgresKey))
	}
	statement := "SELECT id::text, NULL, NULL FROM (SELECT DISTINCT id FROM " + via + " AS via (value, id) " +
		"WHERE value = ANY ($1) AND " + condition + " ORDER BY id LIMIT $2) AS ids ORDER BY ids.id"
	err := p.rows(ctx, statement, args, func(r row) bool {
		rows = append(rows, r)
		return true
	})
	return rows, err
}

func (*postgres) withOldRows(w *watch, rows []string) string {
	columns := lists.Map(w.oldColumns, func(c column) string { return sqltext.Name(c.name) + " " + c.declared })
	return fmt.Sprintf("(WITH %s AS (SELECT * FROM json_to_recordset(%s) AS noted (%s)) SELECT * FROM %s AS via)",
		sqltext.Name(w.table.name), sqltext.PostgresText("["+strings.Join(rows, ",")+"]"), strings.Join(columns, ", "), w.via)
}

func (p *postgres) fits(ctx context.Context, query, column string, values []string) error {
	statement := "SELECT FROM " + query + " AS d WHERE d." + sqltext.Name(column) + " = ANY ($1) LIMIT 0"
	return p.reading(ctx, func(conn *sql.Conn) error { return execute(ctx, conn, statement, storable(values)) })
}

// isValueError takes in a subquery with too many rows, and what a function raises.
func (*postgres) isValueError(err error) bool {
	return slices.Contains([]string{"21", "22", "P0"}, sqlconn.StateClass(err))
}
