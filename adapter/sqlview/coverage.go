package sqlview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
)

// checkCoverage refuses a table whose changes would pass unnoticed.
func (l *layout) checkCoverage(ctx context.Context, db dialect, read []table) error {
	covered := lists.Set(lists.Map(l.watches, func(w *watch) string { return w.table.sql }))
	for _, name := range l.config.Ignore {
		t, err := findTable(ctx, db, name)
		if err != nil {
			return fmt.Errorf("among the ignored tables: %w", err)
		}
		covered[t.sql] = true
	}
	isRead := lists.Set(lists.Map(read, func(t table) string { return t.sql }))
	unwatched := lists.Keep(read, func(t table) bool {
		// A partition is spoken for by its parent.
		hasParent := slices.ContainsFunc(t.ancestors, func(parent string) bool { return covered[parent] || isRead[parent] })
		return t.kind != viewTable && !covered[t.sql] && !hasParent
	})
	if len(unwatched) == 0 {
		return l.checkDeletesAreSeen()
	}
	keys, err := db.foreignKeys(ctx)
	if err != nil {
		return err
	}
	advice := lists.Map(unwatched, func(t table) string { return fmt.Sprintf("%q: %s", t.label, l.advise(t, keys)) })
	return invalid("its query reads tables that are neither watched nor ignored, so their changes would never arrive. %s",
		strings.Join(advice, "; "))
}

// checkDeletesAreSeen refuses watches none of which can name a document whose row has gone.
func (l *layout) checkDeletesAreSeen() error {
	if len(l.watches) == 0 || slices.ContainsFunc(l.watches, func(w *watch) bool { return w.via == "" || w.oldColumns != nil }) {
		return nil
	}
	if len(l.config.Ignore) > 0 {
		return nil // The ids may come from an ignored table.
	}
	return invalid("no watch can name a deleted row: watch the column that the id comes from, with no Via")
}

// checkViasLeadToIDs refuses a Via whose columns the foreign keys show to be the wrong way round.
func (l *layout) checkViasLeadToIDs(ctx context.Context, db dialect) error {
	keys, err := db.foreignKeys(ctx)
	for _, w := range l.watches {
		refersToWatch := func(name string) bool {
			return slices.ContainsFunc(keys, func(key foreignKey) bool {
				return key.column == name && key.parent == w.table.label && key.parentColumn == w.column.name
			})
		}
		if w.via != "" && w.oldColumns == nil && !l.direct[w.key] && refersToWatch(w.viaColumns[1]) && !refersToWatch(w.viaColumns[0]) {
			return invalid("the watch on %q: its Via gives %q second, which refers to that table: "+
				"give the watched value first, and then the document's id", w.table.label, w.viaColumns[1])
		}
	}
	return err
}

// advise suggests a watch for a table, from the foreign keys between it and those that lead to ids.
func (l *layout) advise(t table, keys []foreignKey) string {
	if t.kind == opaqueTable {
		return "no trigger can see its rows change, so name it as ignored"
	}
	if w, found := l.suggest(t, keys); found {
		text := fmt.Sprintf("watch its column %q", w.Column)
		if w.Via != "" {
			text += fmt.Sprintf(" via %q", w.Via)
		}
		return text
	}
	return "watch the column that leads to the document's id"
}

func (l *layout) suggest(t table, keys []foreignKey) (Watch, bool) {
	for _, w := range lists.Keep(l.watches, func(w *watch) bool { return w.via == "" }) {
		for _, key := range keys {
			switch {
			case key.table == t.label && key.parent == w.table.label && key.parentColumn == w.column.name:
				return Watch{Table: t.label, Column: key.column}, true
			case key.table == t.label && key.parent == w.table.label:
				return Watch{Table: t.label, Column: key.column, Via: viaOf(w.table, key.parentColumn, w.column.name)}, true
			case key.parent == t.label && key.table == w.table.label:
				return Watch{Table: t.label, Column: key.parentColumn, Via: viaOf(w.table, key.column, w.column.name)}, true
			}
		}
	}
	hasID := slices.ContainsFunc(t.columns, func(c column) bool { return c.name == l.id.name })
	return Watch{Table: t.label, Column: l.id.name}, hasID && len(l.direct) == 0
}

func viaOf(t table, value, id string) string {
	return fmt.Sprintf("SELECT %s, %s FROM %s", readable(value), readable(id), readableTable(t))
}
