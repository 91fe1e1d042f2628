package sqlview

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// noID is the id of the item that stands for all rows whose id is null or empty, and fails for them.
const noID = "(no id)"

// pageBytes ends a page of large rows early.
const pageBytes = 8 << 20

// List implements [thread.Reader].
func (v *View) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return thread.Page{}, err
	}
	page, err := v.list(ctx, v.layout.Load(), request)
	return page, v.named(err)
}

func (v *View) list(ctx context.Context, l *layout, request thread.PageRequest) (page thread.Page, err error) {
	rows, next, err := v.readPage(ctx, l, request, true)
	if v.db.isValueError(err) {
		// Some row cannot be worked out. Looked up by its id, it fails alone.
		rows, next, err = v.readPage(ctx, l, request, false)
		if err == nil {
			rows, err = v.lookUp(ctx, l, rows.ids)
		}
	}
	if err != nil {
		return page, err
	}
	if next.id != "" {
		// The next page begins past this id, and so would never show that it is repeated.
		ties, err := v.lookUp(ctx, l, []string{next.id})
		if err != nil {
			return page, err
		}
		rows.replace(ties)
	}
	if next.key == "" && len(rows.ids) < request.Limit {
		err = v.addNameless(ctx, l, rows)
	}
	return thread.Page{Items: lists.Map(rows.ids, func(id string) mapping.Item { return v.item(rows.byID[id]) }), Next: next.key}, err
}

// readPage gives the last row too, unless the listing has ended.
func (v *View) readPage(ctx context.Context, l *layout, request thread.PageRequest, content bool) (*rowSet, row, error) {
	var (
		rows        = newRowSet()
		last        row
		count, size int
	)
	err := v.db.page(ctx, l, request.Cursor, request.Limit, content, func(r row) bool {
		if r.id != "" {
			rows.add(r)
		}
		last, count, size = r, count+1, size+len(r.properties)
		return size < pageBytes
	})
	if count < request.Limit && size < pageBytes {
		last = row{}
	}
	return rows, last, err
}

// Get implements [thread.Reader].
func (v *View) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	l := v.layout.Load()
	rows, err := v.lookUp(ctx, l, lists.Keep(lists.Distinct(ids), l.id.mayHold))
	if err == nil && slices.Contains(ids, noID) {
		err = v.addNameless(ctx, l, rows)
	}
	if err != nil {
		return nil, v.named(err)
	}
	return lists.Map(ids, func(id string) thread.Lookup {
		if r, found := rows.byID[id]; found {
			return thread.Lookup{Status: thread.Found, Item: v.item(r)}
		}
		return thread.Lookup{Status: thread.Deleted}
	}), nil
}

// mayHold spares the database an error for each stranger in an index whose ids are numbers.
func (c column) mayHold(id string) bool {
	onlyDigits := strings.Trim(id, "-0123456789") == ""
	return id != "" && (onlyDigits || !c.strict || c.kind != integerValue)
}

// lookUp halves a list of ids until a value that the database cannot take or work out stands alone.
func (v *View) lookUp(ctx context.Context, l *layout, ids []string) (*rowSet, error) {
	rows := newRowSet()
	if len(ids) == 0 {
		return rows, nil
	}
	failure := v.db.lookUp(ctx, l, ids, func(r row) bool { rows.add(r); return true })
	if !v.db.isValueError(failure) {
		return rows, failure
	}
	rows = newRowSet()
	if len(ids) == 1 {
		fitting, err := v.fitting(ctx, l.config.Query, l.id.name, ids)
		if len(fitting) == 1 {
			rows.add(row{id: ids[0], fault: "the query fails for its row: " + failure.Error()})
		}
		return rows, err
	}
	for half := range slices.Chunk(ids, (len(ids)+1)/2) {
		found, err := v.lookUp(ctx, l, half)
		if err != nil {
			return nil, err
		}
		rows.replace(found)
	}
	return rows, nil
}

// fitting leaves out the values that are not of the type of a query's column.
func (v *View) fitting(ctx context.Context, query, column string, values []string) (kept []string, _ error) {
	switch err := v.db.fits(ctx, query, column, values); {
	case !v.db.isValueError(err):
		return values, err
	case len(values) == 1:
		return nil, nil
	}
	for half := range slices.Chunk(values, (len(values)+1)/2) {
		fitting, err := v.fitting(ctx, query, column, half)
		if err != nil {
			return nil, err
		}
		kept = append(kept, fitting...)
	}
	return kept, nil
}

func (v *View) addNameless(ctx context.Context, l *layout, rows *rowSet) error {
	properties, err := v.db.nameless(ctx, l)
	if v.db.isValueError(err) {
		properties, err = []byte(err.Error()), nil
	}
	if properties != nil {
		rows.add(row{id: noID, fault: fmt.Sprintf("a row has no value in the id column %q: %.300s", l.id.name, properties)})
	}
	return err
}

func (v *View) item(r row) mapping.Item {
	item := mapping.Item{ID: r.id, Name: r.id, Shapes: []string{v.config.Name}, Fault: r.fault}
	if r.fault != "" {
		return item
	}
	item.Properties = bytes.Clone(r.properties)
	if v.config.Routing != "" {
		// A document with no routing goes by its id. Saying so moves one that had another.
		routing, _ := json.Marshal(cmp.Or(r.routing, r.id))
		item.Properties = fmt.Appendf(nil, `{%q:%s,%s`, mapping.RoutingProperty, routing, r.properties[1:])
	}
	return item
}

// rowSet holds one row for each id, in the order of their arrival.
type rowSet struct {
	ids  []string
	byID map[string]row
}

func newRowSet() *rowSet { return &rowSet{byID: map[string]row{}} }

func (s *rowSet) add(r row) {
	if _, repeated := s.byID[r.id]; repeated {
		r = row{id: r.id, fault: fmt.Sprintf("the query gives more than one row with the id %q", r.id)}
	}
	s.put(r)
}

func (s *rowSet) put(r row) {
	if _, known := s.byID[r.id]; !known {
		s.ids = append(s.ids, r.id)
	}
	s.byID[r.id] = r
}

func (s *rowSet) replace(later *rowSet) {
	for _, id := range later.ids {
		s.put(later.byID[id])
	}
}
