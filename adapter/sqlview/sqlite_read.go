package sqlview

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
	"github.com/esthread/esthread/mapping"
)

// stored is a value as a driver gives it: nil, an int64, a float64, a string or a []byte.
type stored struct{ value any }

// Scan implements [sql.Scanner].
func (v *stored) Scan(value any) error {
	if blob, isBlob := value.([]byte); isBlob {
		value = append([]byte{}, blob...)
	}
	v.value = value
	return nil
}

// text is the value as an id.
func (v stored) text() string {
	switch value := v.value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []byte:
		return hex.EncodeToString(value)
	case float64:
		// With its point, a whole number does not make the server guess a field for integers.
		text := strconv.FormatFloat(value, 'g', -1, 64)
		if value == math.Trunc(value) && math.Abs(value) < 1e15 {
			text = strconv.FormatFloat(value, 'f', 1, 64)
		}
		return text
	}
	return fmt.Sprint(v.value)
}

// key keeps the value's type, which its place in the order depends on.
func (v stored) key() string {
	switch value := v.value.(type) {
	case string:
		return "t" + hex.EncodeToString([]byte(value))
	case []byte:
		return "b" + v.text()
	case float64:
		return "r" + v.text()
	}
	return "i" + v.text()
}

func parseKey(key string) (v stored, err error) {
	switch key[0] {
	case 't', 'b':
		blob, err := hex.DecodeString(key[1:])
		if key[0] == 't' {
			return stored{string(blob)}, err
		}
		return stored{append([]byte{}, blob...)}, err
	case 'r':
		v.value, err = strconv.ParseFloat(key[1:], 64)
	default:
		v.value, err = strconv.ParseInt(key[1:], 10, 64)
	}
	return v, err
}

func (v stored) json(c column) (json.RawMessage, error) {
	switch value := v.value.(type) {
	case int64:
		if c.kind == booleanValue && (value == 0 || value == 1) {
			return json.Marshal(value == 1)
		}
	case float64:
		if math.IsInf(value, 0) {
			return nil, errors.New("JSON has no infinity")
		}
		return json.RawMessage(v.text()), nil
	case string:
		return textAsJSON(value, c)
	}
	return json.Marshal(v.value)
}

func textAsJSON(text string, c column) (json.RawMessage, error) {
	var encoded bytes.Buffer
	switch {
	case !utf8.ValidString(text):
		return nil, errors.New("its text is not UTF-8")
	case c.kind == jsonValue && json.Compact(&encoded, []byte(text)) == nil:
		return encoded.Bytes(), nil
	case c.declared == namedAsJSON:
		return nil, fmt.Errorf("%.60q is not JSON", text)
	}
	return jsontext.AppendQuote(nil, text)
}

// asStored keeps a driver from making a time of the text in a column that is declared as one.
func asStored(c column) string { return "+d." + sqltext.Name(c.name) }

// rows reads the columns of a layout, or just its id.
func (s *sqlite) rows(ctx context.Context, l *layout, content bool, rest string, args []any, each func(row) bool) error {
	columns := []column{l.id}
	if content {
		columns = l.columns
	}
	values, targets := make([]stored, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	statement := "SELECT " + strings.Join(lists.Map(columns, asStored), ", ") + " FROM " + l.config.Query + " AS d " + rest
	return s.query(ctx, statement, args, func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if !each(sqliteRow(l, columns, values)) {
			return errEnough
		}
		return nil
	})
}

func sqliteRow(l *layout, columns []column, values []stored) (r row) {
	fields := make(mapping.Object, len(columns))
	for i, c := range columns {
		value, err := values[i].json(c)
		if err != nil {
			value, r.fault = json.RawMessage("null"), fmt.Sprintf("its column %q cannot go into a document: %v", c.name, err)
		}
		fields[i] = mapping.Member{Name: c.name, Value: value}
		if c.name == l.routing.name {
			r.routing = values[i].text()
		}
		if c.name == l.id.name {
			r.id, r.key = strings.ToValidUTF8(values[i].text(), "\uFFFD"), values[i].key()
			if _, isBlob := values[i].value.([]byte); isBlob {
				fields[i].Value = json.RawMessage(`"` + r.id + `"`)
			}
		}
	}
	r.properties = fields.JSON()
	return r
}

// pageAfter is the end of a statement that gives a page in the order of an id.
func pageAfter(id, after string, limit int) (clauses string, args []any, _ error) {
	if after == "" {
		return fmt.Sprintf("%s IS NOT NULL ORDER BY %[1]s LIMIT %d", id, limit), nil, nil
	}
	last, err := parseKey(after)
	if err != nil {
		return "", nil, invalid("the cursor %q is not one of this view's", after)
	}
	return fmt.Sprintf("%s > ? ORDER BY %[1]s LIMIT %d", id, limit), []any{last.value}, nil
}

func (s *sqlite) page(ctx context.Context, l *layout, after string, limit int, content bool, each func(row) bool) error {
	clauses, args, err := pageAfter("d."+sqltext.Name(l.id.name), after, limit)
	if err != nil {
		return err
	}
	return s.rows(ctx, l, content, "WHERE "+clauses, args, each)
}

// amongValues follows a column, and takes the arguments that everyForm gives.
const amongValues = " IN (SELECT value FROM json_each(?) UNION ALL SELECT unhex(value) FROM json_each(?))"

// everyForm gives some texts as each type that may have them, since any column can hold any type.
func everyForm(texts []string) []any {
	var forms, blobs []json.RawMessage
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		forms = append(forms, quoted)
		if _, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
			forms = append(forms, json.RawMessage(text))
		}
		if _, err := hex.DecodeString(text); err == nil {
			blobs = append(blobs, quoted)
		}
	}
	return lists.Map([][]json.RawMessage{forms, blobs}, func(values []json.RawMessage) any {
		array, _ := json.Marshal(append([]json.RawMessage{}, values...))
		return string(array)
	})
}

func (s *sqlite) lookUp(ctx context.Context, l *layout, ids []string, each func(row) bool) error {
	return s.rows(ctx, l, true, "WHERE d."+sqltext.Name(l.id.name)+amongValues, everyForm(ids), each)
}

func (s *sqlite) nameless(ctx context.Context, l *layout) (properties []byte, _ error) {
	rest := fmt.Sprintf("WHERE d.%s IS NULL OR d.%[1]s = '' LIMIT 1", sqltext.Name(l.id.name))
	err := s.rows(ctx, l, true, rest, nil, func(r row) bool {
		properties = r.properties
		return true
	})
	return properties, err
}

func (s *sqlite) resolve(ctx context.Context, via string, values []string, after string, limit int) (ids []row, _ error) {
	clauses, args, err := pageAfter("id", after, limit)
	if err != nil {
		return nil, err
	}
	statement := "WITH esthread_via (value, id) AS " + via + " SELECT +id FROM (SELECT DISTINCT id FROM esthread_via WHERE value" +
		amongValues + " AND " + clauses + ") ORDER BY id"
	err = s.query(ctx, statement, append(everyForm(values), args...), func(rows *sql.Rows) error {
		var id stored
		err := rows.Scan(&id)
		ids = append(ids, row{id: id.text(), key: id.key()})
		return err
	})
	return ids, err
}

// withOldRows takes rows that SQLite's own quote function has written.
func (*sqlite) withOldRows(w *watch, rows []string) string {
	names := lists.Map(w.oldColumns, func(c column) string { return sqltext.Name(c.name) })
	if len(rows) == 0 {
		rows = []string{strings.Join(slices.Repeat([]string{"NULL"}, len(names)), ", ")}
	}
	return fmt.Sprintf("(WITH %s (%s) AS (VALUES (%s)) SELECT * FROM %s)",
		w.table.sql, strings.Join(names, ", "), strings.Join(rows, "), ("), w.via)
}

func (*sqlite) fits(context.Context, string, string, []string) error { return nil }

func (*sqlite) isValueError(err error) bool {
	return slices.ContainsFunc([]string{"malformed JSON", "JSON cannot hold", "integer overflow", "too big"}, func(text string) bool {
		return sqlconn.SQLiteSays(err, text)
	})
}
