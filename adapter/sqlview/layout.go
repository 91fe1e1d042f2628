package sqlview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
)

// layout is a view's settings as they fit the schema at one time. It never changes.
type layout struct {
	config      *Config
	fingerprint string

	columns     []column
	id, routing column
	// tables is all that the query reads or that is watched.
	tables  []table
	watches []*watch
	// calls names the functions that the query may call.
	calls []string
	// direct holds the keys of the watches whose values are ids.
	direct    map[string]bool
	resolvers []resolver
	steps     []installStep
}

// watch is a column that has triggers.
type watch struct {
	// key names it in the table of changes, and stays the same when others come and go.
	key    string
	table  table
	column column
	via    string
	// viaColumns names the two that it gives.
	viaColumns []string
	// oldColumns is set if the Via reads the table itself, where it cannot find a row that has gone.
	oldColumns []column
}

// resolver leads from what a watch has noted to ids.
type resolver struct {
	watch *watch
	// via is empty for the one that works on old rows.
	via string
}

func (l *layout) missing() []installStep {
	return lists.Keep(l.steps, func(step installStep) bool { return !step.done })
}

func (l *layout) installed() bool { return l.steps[0].done }

// triggered gives one watch for each set of triggers.
func (l *layout) triggered() []*watch {
	watches, _ := lists.FirstOfEach(l.watches, func(w *watch) (string, bool) { return w.key, true })
	return watches
}

func inspect(ctx context.Context, db dialect, config *Config) (*layout, error) {
	l := &layout{config: config, direct: map[string]bool{}, calls: sqltext.Parse(config.Query).Calls()}
	if err := l.findColumns(ctx, db); err != nil {
		return nil, err
	}
	for _, wanted := range config.Watch {
		w, err := findWatch(ctx, db, wanted)
		if err != nil {
			return nil, fmt.Errorf("the watch on %q: %w", wanted.Table, err)
		}
		l.add(w)
	}
	if err := l.checkViasLeadToIDs(ctx, db); err != nil {
		return nil, err
	}
	read, err := db.tablesRead(ctx, config.Query)
	if err != nil {
		return nil, refusal(err, "its query does not run")
	}
	if err := l.checkCoverage(ctx, db, read); err != nil {
		return nil, err
	}
	l.tables = append(l.tables, read...)
	l.steps, err = db.steps(ctx, l)
	return l, err
}

// refusal marks what the database has found wrong with a statement as the host's mistake.
func refusal(err error, what string) error {
	if sqlconn.IsMistake(err) {
		return invalid("%s: %w", what, err)
	}
	return err
}

func (l *layout) findColumns(ctx context.Context, db dialect) (err error) {
	l.columns, err = db.columnsOf(ctx, l.config.Query)
	if err != nil {
		return refusal(err, "its query does not run")
	}
	if _, repeats := lists.FirstOfEach(l.columns, func(c column) (string, bool) { return c.name, true }); len(repeats) > 0 {
		return invalid("its query has two columns named %q: give one another name with AS", repeats[0].name)
	}
	for _, name := range l.config.JSON {
		at, err := findColumn(l.columns, name, "its query")
		if err != nil {
			return err
		}
		l.columns[at].kind, l.columns[at].declared = jsonValue, namedAsJSON
	}
	at, err := findColumn(l.columns, l.config.ID, "its query")
	if err != nil {
		return err
	}
	l.id = l.columns[at]
	if l.config.Routing != "" {
		at, err = findColumn(l.columns, l.config.Routing, "its query")
		l.routing = l.columns[at]
	}
	return err
}

// namedAsJSON stands for the type of a column that the host has named in [Config.JSON].
const namedAsJSON = "JSON by name"

// findColumn takes a name as it is, in quotes, or in another case.
func findColumn(columns []column, name, owner string) (int, error) {
	names := lists.Map(columns, func(c column) string { return c.name })
	for _, matches := range []func(string) bool{
		func(actual string) bool { return actual == name || sqltext.Name(actual) == name },
		func(actual string) bool { return strings.EqualFold(actual, name) },
	} {
		if len(lists.Keep(names, matches)) == 1 {
			return slices.IndexFunc(names, matches), nil
		}
	}
	return 0, invalid("%s has no column %q, only %q", owner, name, names)
}

func findTable(ctx context.Context, db dialect, name string) (table, error) {
	t, found, err := db.table(ctx, name)
	if err == nil && !found {
		err = invalid("there is no table %q", name)
	}
	return t, err
}

func findWatch(ctx context.Context, db dialect, wanted Watch) (*watch, error) {
	t, err := findTable(ctx, db, wanted.Table)
	switch {
	case err != nil:
		return nil, err
	case t.kind == viewTable:
		return nil, invalid("it is a view: watch the tables that it reads")
	case t.kind == opaqueTable:
		return nil, invalid("no trigger can see its rows change: name it as ignored, and schedule a repair")
	}
	at, err := findColumn(t.columns, wanted.Column, "it")
	if err != nil {
		return nil, err
	}
	w := &watch{table: t, column: t.columns[at], via: wanted.Via}
	if w.via != "" {
		err = w.checkVia(ctx, db)
	}
	oldNames := lists.Map(w.oldColumns, func(c column) string { return c.name })
	w.key = shortDigest(append([]string{t.sql, w.column.name}, oldNames...)...)
	return w, err
}

func (w *watch) checkVia(ctx context.Context, db dialect) error {
	columns, err := db.columnsOf(ctx, w.via)
	if err != nil {
		return refusal(err, "its Via does not run")
	}
	if len(columns) != 2 {
		return invalid("its Via has %d columns, and needs two: the value of %q, and the document's id",
			len(columns), w.column.name)
	}
	w.viaColumns = []string{columns[0].name, columns[1].name}
	if _, err := db.resolve(ctx, w.via, []string{"0"}, "", 1); err != nil && !db.isValueError(err) {
		return refusal(err, "the columns of its Via cannot be compared")
	}
	readsItself, err := w.isReadBy(ctx, db, w.via)
	if err != nil || !readsItself {
		return err
	}
	words := sqltext.Parse(w.via)
	w.oldColumns = lists.Keep(w.table.columns, func(c column) bool {
		return c.name == w.column.name || words.Mentions(c.name)
	})
	stillReads, err := w.isReadBy(ctx, db, db.withOldRows(w, nil))
	if stillReads || sqlconn.IsMistake(err) {
		return invalid("its Via reads the watched table itself, and so has to name the columns that it uses, " +
			"and that table with no schema and not through a view")
	}
	return err
}

func (w *watch) isReadBy(ctx context.Context, db dialect, query string) (bool, error) {
	read, err := db.tablesRead(ctx, query)
	return slices.ContainsFunc(read, func(t table) bool { return t.sql == w.table.sql }), err
}

func (l *layout) add(w *watch) {
	l.watches, l.tables = append(l.watches, w), append(l.tables, w.table)
	if w.oldColumns != nil {
		l.resolvers = append(l.resolvers, resolver{watch: w})
	}
	if w.via != "" {
		l.resolvers = append(l.resolvers, resolver{w, w.via})
		return
	}
	l.direct[w.key] = true
	if !w.column.hasOneSpelling() || w.column.kind != l.id.kind {
		// The value may equal an id that is spelt otherwise, as 7.0 does 7, or under a collation that ignores case.
		id := "d." + sqltext.Name(l.id.name)
		l.resolvers = append(l.resolvers, resolver{w, "(SELECT " + id + " AS a, " + id + " AS b FROM " + l.config.Query + " AS d)"})
	}
}
