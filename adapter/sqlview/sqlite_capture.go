package sqlview

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqltext"
)

// trigger is one of the view's triggers: its name, and what follows that in its definition.
type trigger struct{ name, rest string }

func (t trigger) sql() string { return "CREATE TRIGGER " + t.name + " " + t.rest }

func triggerStep(what string, triggers []trigger, entries []schemaEntry) installStep {
	step := installStep{what: what, done: true}
	for _, t := range triggers {
		step.statements = append(step.statements, "DROP TRIGGER IF EXISTS "+t.name, t.sql())
		step.done = step.done && slices.ContainsFunc(entries, func(e schemaEntry) bool { return sameSQL(e.sql, t.sql()) })
	}
	return step
}

func (s *sqlite) steps(ctx context.Context, l *layout) ([]installStep, error) {
	entries, err := s.schema(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := s.tablesStep(ctx, entries)
	if err != nil {
		return nil, err
	}
	changes := s.prefix + "changes"
	capped := trigger{s.prefix + "cap", fmt.Sprintf("AFTER INSERT ON %s WHEN NEW.number %% 64 = 0 BEGIN\n"+
		"\tDELETE FROM %[1]s WHERE number < NEW.number - %d;\nEND", changes, l.config.MostChanges)}
	steps := []installStep{tables, triggerStep("the cap on its table of changes", []trigger{capped}, entries)}
	for _, w := range l.triggered() {
		conflicts, err := s.conflicts(ctx, w.table, entries)
		if err != nil {
			return nil, err
		}
		steps = append(steps, triggerStep(fmt.Sprintf("the triggers on %q", w.table.label), s.triggers(w, conflicts), entries))
	}
	return steps, nil
}

func (s *sqlite) tablesStep(ctx context.Context, entries []schemaEntry) (installStep, error) {
	changes, state := s.prefix+"changes", s.prefix+"state"
	step := installStep{what: "its table of changes", statements: []string{
		"CREATE TABLE IF NOT EXISTS " + state + " (name TEXT PRIMARY KEY, number INTEGER)",
		fmt.Sprintf("INSERT OR IGNORE INTO %s VALUES ('version', %d)", state, captureVersion),
		"CREATE TABLE IF NOT EXISTS " + changes + " (number INTEGER PRIMARY KEY, watch TEXT, value, old_row TEXT,\n" +
			"\ttoken INTEGER DEFAULT (random()), noted REAL DEFAULT (julianday('now')))",
		// A mark is a row, so there is always one.
		"INSERT INTO " + changes + " (watch) SELECT '' WHERE NOT EXISTS (SELECT * FROM " + changes + ")",
	}}
	step.done = len(lists.Keep(entries, func(e schemaEntry) bool { return e.name == changes || e.name == state })) == 2
	if !step.done {
		return step, nil
	}
	var version int
	err := s.queryRow(ctx, "SELECT number FROM "+state+" WHERE name = 'version'", nil, &version)
	return step, cmp.Or(err, checkVersion(version))
}

// triggers gives those of a watch. REPLACE deletes the rows in its way with no trigger, unless the writer has
// turned that on, so the rows that a write conflicts with are noted beforehand.
func (s *sqlite) triggers(w *watch, conflicts []string) []trigger {
	watched := sqltext.Name(w.column.name)
	note := func(row string, whole bool, rest string) string {
		oldRow := "NULL"
		if whole && w.oldColumns != nil {
			oldRow = strings.Join(lists.Map(w.oldColumns, func(c column) string {
				return "quote(" + row + "." + sqltext.Name(c.name) + ")"
			}), " || ', ' || ")
		}
		return fmt.Sprintf("\tINSERT INTO %schanges (watch, value, old_row) SELECT %s, %s.%s, %s%s;\n",
			s.prefix, sqltext.Text(w.key), row, watched, oldRow, rest)
	}
	on := func(name, event, body string) trigger {
		return trigger{s.prefix + w.key + "_" + name, event + " ON " + w.table.sql + " BEGIN\n" + body + "END"}
	}
	changed := fmt.Sprintf(" WHERE NEW.%s IS NOT OLD.%[1]s COLLATE BINARY", watched)
	var inTheWay, othersInTheWay string
	for _, conflict := range conflicts {
		from := " FROM " + w.table.sql + " WHERE " + conflict
		inTheWay += note(w.table.sql, true, from)
		if w.oldColumns == nil {
			from += fmt.Sprintf(" AND %s IS NOT OLD.%[1]s COLLATE BINARY", watched)
		}
		othersInTheWay += note(w.table.sql, true, from)
	}
	return []trigger{
		on("insert", "AFTER INSERT", note("NEW", false, "")),
		on("update", "AFTER UPDATE", note("OLD", true, "")+note("NEW", false, changed)),
		on("delete", "AFTER DELETE", note("OLD", true, "")),
		on("replace", "BEFORE INSERT", inTheWay),
		on("displace", "BEFORE UPDATE", othersInTheWay),
	}
}

// indexPart is one column or expression of a unique index.
type indexPart struct {
	index, collation string
	column           sql.NullString
}

// conflicts gives a condition for each unique key of a table, which holds for the row that NEW would collide with.
func (s *sqlite) conflicts(ctx context.Context, t table, entries []schemaEntry) (conditions []string, _ error) {
	var withoutRowID bool
	if err := s.queryRow(ctx, "SELECT wr FROM pragma_table_list(?) WHERE schema = 'main'", []any{t.name}, &withoutRowID); err != nil {
		return nil, err
	}
	if !withoutRowID {
		conditions = append(conditions, "_rowid_ = NEW._rowid_")
	}
	parts := map[string][]indexPart{}
	err := s.query(ctx, `SELECT i.name, part.name, part.coll FROM pragma_index_list(?) i JOIN pragma_index_xinfo(i.name) part
		WHERE i."unique" AND part.key ORDER BY part.seqno`, []any{t.name}, func(rows *sql.Rows) error {
		var part indexPart
		err := rows.Scan(&part.index, &part.column, &part.collation)
		parts[part.index] = append(parts[part.index], part)
		return err
	})
	for _, index := range lists.SortedKeys(parts) {
		var definition string
		if at := slices.IndexFunc(entries, func(e schemaEntry) bool { return e.name == index }); at >= 0 {
			definition = entries[at].sql
		}
		conditions = append(conditions, collision(t, parts[index], sqltext.Parse(definition)))
	}
	// A table that is rebuilt gets other names for its indexes.
	slices.Sort(conditions)
	return conditions, err
}

func collision(t table, parts []indexPart, definition sqltext.Nodes) string {
	head, partial := definition.Until("WHERE")
	var terms []string
	for i, part := range parts {
		existing, written := sqltext.Name(part.column.String), "NEW."+sqltext.Name(part.column.String)
		if !part.column.Valid {
			expression, _ := head[len(head)-1].Inner.List()[i].Until("COLLATE", "ASC", "DESC")
			existing, written = "("+expression.String()+")", ofNewRow(t, expression)
		}
		terms = append(terms, existing+" = "+written+" COLLATE "+sqltext.Name(part.collation))
	}
	if partial != nil {
		terms = append(terms, "("+partial.String()+")")
	}
	return strings.Join(terms, " AND ")
}

// ofNewRow is the value that an expression over a table's columns has for NEW.
func ofNewRow(t table, expression sqltext.Nodes) string {
	columns := []string{"NULL"}
	for _, c := range t.columns {
		if expression.Mentions(c.name) {
			columns = append(columns, fmt.Sprintf("NEW.%s AS %[1]s", sqltext.Name(c.name)))
		}
	}
	return "(SELECT " + expression.String() + " FROM (SELECT " + strings.Join(columns, ", ") + "))"
}

func (*sqlite) grants() []string { return nil }

func (s *sqlite) removal(ctx context.Context) ([]installStep, error) {
	entries, err := s.schema(ctx)
	step := installStep{what: "its triggers and tables"}
	for _, e := range entries {
		if strings.HasPrefix(e.name, s.prefix) && e.kind != "index" {
			step.statements = append(step.statements, "DROP "+e.kind+" IF EXISTS "+sqltext.Name(e.name))
		}
	}
	return []installStep{step}, err
}

func (s *sqlite) carryOut(ctx context.Context, step installStep) error {
	return s.writing(ctx, func(ctx context.Context, conn *sql.Conn) error { return executeAll(ctx, conn, step.statements) })
}
