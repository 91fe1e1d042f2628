package sqlview

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/mapping"
)

// Proposal is a view to start from.
type Proposal struct {
	Config Config
	// Mappings is the "mappings" object of an index for it.
	Mappings json.RawMessage

	_ [0]func()
}

// Propose drafts a view of a table from its columns and foreign keys. A row that the table refers to
// becomes an object, and the rows that refer to it become an array of them. It installs nothing.
func Propose(ctx context.Context, db *sql.DB, tableName string) (Proposal, error) {
	d, err := newDialect(ctx, db, tableName)
	if err != nil {
		return Proposal{}, err
	}
	t, err := findTable(ctx, d, tableName)
	if err != nil {
		return Proposal{}, err
	}
	if len(t.key) == 0 {
		return Proposal{}, invalid("%q has no primary key to take the documents' ids from", t.label)
	}
	keys, err := d.foreignKeys(ctx)
	if err != nil {
		return Proposal{}, err
	}
	draft := newDraft(d, t)
	for _, key := range keys {
		if err := draft.addRelated(ctx, key); err != nil {
			return Proposal{}, err
		}
	}
	draft.config.Query = "SELECT " + strings.Join(draft.selected, ",\n       ") + "\nFROM " + readableTable(t) + " t"
	mappings := fmt.Appendf(nil, `{"date_detection":false,"properties":%s}`, draft.fields.JSON())
	return Proposal{Config: draft.config, Mappings: mappings}, nil
}

// draft is a proposal under way. Its query calls the table t, and a related one r.
type draft struct {
	db       dialect
	table    table
	config   Config
	selected []string
	fields   mapping.Object
	// id is the expression of a document's id, over the table's bare columns.
	id string
}

func newDraft(db dialect, t table) *draft {
	d := &draft{db: db, table: t, config: Config{Name: mapping.LegalIndexName(t.name), ID: t.key[0]}}
	d.id = strings.Join(lists.Map(t.key, readable), " || ':' || ")
	own := Watch{Table: t.label, Column: t.key[0]}
	for _, c := range t.columns {
		d.selected = append(d.selected, "t."+readable(c.name))
	}
	d.fields = fieldsOf(t.columns)
	if len(t.key) > 1 {
		d.config.ID, own.Via = d.add(d.id, "id", json.RawMessage(`{"type":"keyword"}`)), d.via(t.key[0])
	}
	d.config.Watch = []Watch{own}
	return d
}

// add selects an expression under the first free name, and returns that.
func (d *draft) add(expression, name string, field json.RawMessage) string {
	for wanted, n := name, 2; slices.ContainsFunc(d.table.columns, func(c column) bool { return c.name == name }) ||
		d.fields.Get(name) != nil; n++ {
		name = fmt.Sprint(wanted, "_", n)
	}
	d.selected = append(d.selected, expression+" AS "+readable(name))
	d.fields = append(d.fields, mapping.Member{Name: name, Value: field})
	return name
}

func (d *draft) via(column string) string {
	return fmt.Sprintf("SELECT %s, %s FROM %s", readable(column), d.id, readableTable(d.table))
}

// addRelated adds the other table of a foreign key, if it has the draft's at one end.
func (d *draft) addRelated(ctx context.Context, key foreignKey) error {
	isParent := key.table == d.table.label
	other, theirs, ours := key.table, key.column, key.parentColumn
	if isParent {
		other, theirs, ours = key.parent, key.parentColumn, key.column
	} else if key.parent != d.table.label {
		return nil
	}
	related, err := findTable(ctx, d.db, other)
	if err != nil {
		return err
	}
	const mostColumns = 50 // What a function's arguments allow.
	columns := lists.Keep(related.columns, func(c column) bool { return c.name != theirs && c.kind != binaryValue })
	if len(columns) == 0 || len(columns) > mostColumns {
		return nil
	}
	name, orderBy := cmp.Or(strings.TrimSuffix(ours, "_id"), related.name), ""
	if !isParent {
		// Without an order, the same rows could make another document each time.
		order := related.key
		if len(order) == 0 {
			order = lists.Map(lists.Keep(columns, func(c column) bool { return c.kind != jsonValue }), func(c column) string { return c.name })
		}
		name, orderBy = related.name, cmp.Or(strings.Join(lists.Map(order, func(name string) string { return "r." + readable(name) }), ", "), "r."+readable(theirs))
	}
	fromWhere := fmt.Sprintf("FROM %s r WHERE r.%s = t.%s", readableTable(related), readable(theirs), readable(ours))
	d.add(d.db.nested(columns, "r", fromWhere, orderBy), name, fmt.Appendf(nil, `{"properties":%s}`, fieldsOf(columns).JSON()))
	w := Watch{Table: related.label, Column: theirs}
	if readable(ours) != d.id {
		w.Via = d.via(ours)
	}
	d.config.Watch = append(d.config.Watch, w)
	return nil
}

var fieldOfKind = map[valueKind]string{
	integerValue: `{"type":"long"}`,
	decimalValue: `{"type":"double"}`,
	textValue:    `{"type":"text","fields":{"keyword":{"type":"keyword","ignore_above":256}}}`,
	uuidValue:    `{"type":"keyword"}`,
	booleanValue: `{"type":"boolean"}`,
	timeValue:    `{"type":"date","format":"strict_date_optional_time||uuuu-MM-dd HH:mm[:ss][.SSSSSSSSS][.SSSSSS][.SSS][XXX]"}`,
	binaryValue:  `{"type":"binary"}`,
}

// fieldsOf leaves the columns of other types to the server.
func fieldsOf(columns []column) (fields mapping.Object) {
	for _, c := range columns {
		if field, known := fieldOfKind[c.kind]; known {
			fields = append(fields, mapping.Member{Name: c.name, Value: json.RawMessage(field)})
		}
	}
	return fields
}

func objectArguments(columns []column, alias string, text func(string) string) string {
	return strings.Join(lists.Map(columns, func(c column) string { return text(c.name) + ", " + alias + "." + readable(c.name) }), ", ")
}

func scanForeignKeys(ctx context.Context, on querier, statement string) (keys []foreignKey, _ error) {
	err := query(ctx, on, statement, nil, func(rows *sql.Rows) error {
		var key foreignKey
		err := rows.Scan(&key.table, &key.column, &key.parent, &key.parentColumn)
		keys = append(keys, key)
		return err
	})
	return keys, err
}
