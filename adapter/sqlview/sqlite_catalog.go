package sqlview

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqltext"
)

// schemaEntry is a row of sqlite_master.
type schemaEntry struct {
	kind, name, table, sql string
	rootPage               int64
}

func (s *sqlite) schema(ctx context.Context) (entries []schemaEntry, _ error) {
	const statement = "SELECT type, name, tbl_name, coalesce(sql, ''), coalesce(rootpage, 0) FROM sqlite_master ORDER BY name"
	err := s.query(ctx, statement, nil, func(rows *sql.Rows) error {
		var e schemaEntry
		err := rows.Scan(&e.kind, &e.name, &e.table, &e.sql, &e.rootPage)
		entries = append(entries, e)
		return err
	})
	return entries, err
}

func (e schemaEntry) isRelation() bool { return e.kind == "table" || e.kind == "view" }

func (e schemaEntry) isVirtual() bool { return e.kind == "table" && e.rootPage == 0 }

func (s *sqlite) describeTable(ctx context.Context, e schemaEntry) (table, error) {
	t := table{sql: sqltext.Name(e.name), label: e.name, name: e.name}
	switch {
	case e.kind == "view":
		t.kind = viewTable
	case e.isVirtual():
		t.kind = opaqueTable
	}
	keyColumns := map[int]string{}
	err := s.query(ctx, "SELECT name, type, pk FROM pragma_table_xinfo(?)", []any{e.name}, func(rows *sql.Rows) error {
		var (
			c     column
			inKey int
		)
		err := rows.Scan(&c.name, &c.declared, &inKey)
		c.kind = sqliteKind(c.declared)
		t.columns, keyColumns[inKey] = append(t.columns, c), c.name
		return err
	})
	for place := 1; keyColumns[place] != ""; place++ {
		t.key = append(t.key, keyColumns[place])
	}
	return t, err
}

func (s *sqlite) table(ctx context.Context, name string) (table, bool, error) {
	entries, err := s.schema(ctx)
	spellings := []string{strings.ToLower(name)}
	if words := sqltext.Parse(name); len(words) == 1 || len(words) == 3 && words[0].Name() == "main" && words[1].Is(".") {
		spellings = append(spellings, words[len(words)-1].Name())
	}
	spellings = append(spellings, strings.TrimPrefix(spellings[0], "main."))
	for _, spelling := range spellings {
		for _, e := range entries {
			if e.isRelation() && strings.ToLower(e.name) == spelling {
				t, err := s.describeTable(ctx, e)
				return t, true, err
			}
		}
	}
	return table{}, false, err
}

// withViews gives a query's words, with those of the views that it mentions.
func withViews(query string, entries []schemaEntry) sqltext.Nodes {
	words, added := sqltext.Parse(query), map[string]bool{}
	for more := true; more; {
		more = false
		for _, e := range entries {
			if e.kind == "view" && !added[e.name] && words.Mentions(e.name) {
				words, added[e.name], more = append(words, sqltext.Node{Inner: sqltext.Parse(e.sql)}), true, true
			}
		}
	}
	return words
}

// renamedRepeat matches what SQLite makes of a name that a subquery has twice.
var renamedRepeat = regexp.MustCompile(`^(.+):\d+$`)

func (s *sqlite) columnsOf(ctx context.Context, query string) (columns []column, _ error) {
	entries, err := s.schema(ctx)
	if err != nil {
		return nil, err
	}
	err = s.uninterrupted(ctx, func(ctx context.Context) (err error) {
		columns, err = describe(ctx, s.pool, "SELECT * FROM "+query+" LIMIT 0", sqliteKind)
		return err
	})
	words := withViews(query, entries)
	for i, c := range columns {
		if first := renamedRepeat.FindStringSubmatch(c.name); first != nil && !words.Mentions(c.name) {
			columns[i].name = first[1]
		}
		if c.declared == "" && words.MakesJSON(c.name) {
			columns[i].kind = jsonValue
		}
	}
	return columns, err
}

// tablesRead looks at which b-trees the query's program opens.
func (s *sqlite) tablesRead(ctx context.Context, query string) (tables []table, _ error) {
	entries, err := s.schema(ctx)
	if err != nil {
		return nil, err
	}
	opened := map[int64]bool{}
	err = s.query(ctx, "EXPLAIN SELECT * FROM "+query, nil, func(rows *sql.Rows) error {
		var (
			opcode             string
			rootPage, database int64
			other              sql.RawBytes
		)
		if err := rows.Scan(&other, &opcode, &other, &rootPage, &database, &other, &other, &other); err != nil {
			return err
		}
		if opcode != "OpenRead" && opcode != "ReopenIdx" {
			return nil
		}
		if database != 0 {
			return invalid("its query reads a temporary or an attached database, which other connections do not have")
		}
		opened[rootPage] = true
		return nil
	})
	words := withViews(query, entries)
	for _, e := range lists.Keep(entries, schemaEntry.isRelation) {
		isOpened := slices.ContainsFunc(entries, func(part schemaEntry) bool { return part.table == e.name && opened[part.rootPage] })
		if err == nil && (isOpened || e.isVirtual() && words.Mentions(e.name)) {
			tables = append(tables, table{})
			tables[len(tables)-1], err = s.describeTable(ctx, e)
		}
	}
	return tables, err
}

const listSQLiteKeys = `SELECT t.name, k."from", parent.name,
	coalesce(k."to", (SELECT name FROM pragma_table_info(parent.name) WHERE pk = 1), '')
FROM sqlite_master t JOIN pragma_foreign_key_list(t.name) k JOIN sqlite_master parent ON parent.name = k."table" COLLATE NOCASE
WHERE t.type = 'table' GROUP BY t.name, k.id HAVING count(*) = 1 ORDER BY t.name, k.id DESC`

func (s *sqlite) foreignKeys(ctx context.Context) (keys []foreignKey, _ error) {
	err := s.uninterrupted(ctx, func(ctx context.Context) (err error) {
		keys, err = scanForeignKeys(ctx, s.pool, listSQLiteKeys)
		return err
	})
	return keys, err
}

// fingerprint counts every change of the schema. Nothing less shows a trigger that was dropped and made again.
func (s *sqlite) fingerprint(ctx context.Context, _ *layout) (version string, _ error) {
	err := s.queryRow(ctx, "PRAGMA schema_version", nil, &version)
	return version, err
}

func (*sqlite) nested(columns []column, alias, fromWhere, orderBy string) string {
	object := "json_object(" + objectArguments(columns, alias, sqltext.Text) + ")"
	if orderBy == "" {
		return "(SELECT " + object + " " + fromWhere + ")"
	}
	return fmt.Sprintf("(SELECT json_group_array(%s) FROM (SELECT * %s ORDER BY %s) AS %s)", object, fromWhere, orderBy, alias)
}
