package sqlview_test

import (
	"cmp"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/mapping"
)

// database is a real one, and empty at first.
type database struct {
	*testing.T
	db       *sql.DB
	postgres bool
}

func onPostgres(t *testing.T) *database {
	t.Parallel()
	return &database{t, pgtest.Open(t), true}
}

func onSQLite(t *testing.T) *database {
	t.Parallel()
	return &database{t, sqlitetest.Open(t), false}
}

func onBoth(t *testing.T, test func(*database)) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) { test(onPostgres(t)) })
	t.Run("SQLite", func(t *testing.T) { test(onSQLite(t)) })
}

func (d *database) pick(postgres, sqlite string) string {
	if d.postgres {
		return postgres
	}
	return sqlite
}

func (d *database) exec(statements string) {
	d.Helper()
	_, err := d.db.ExecContext(d.Context(), statements)
	require.NoError(d, err, statements)
}

// begin leaves a transaction open after some statements.
func (d *database) begin(statements string) *sql.Tx {
	d.Helper()
	tx, err := d.db.BeginTx(d.Context(), nil)
	require.NoError(d, err)
	_, err = tx.ExecContext(d.Context(), statements)
	require.NoError(d, err, statements)
	return tx
}

func (d *database) count(query string) (count int) {
	d.Helper()
	require.NoError(d, d.db.QueryRowContext(d.Context(), "SELECT count(*) FROM "+query).Scan(&count))
	return count
}

// objects counts what views have installed.
func (d *database) objects() int {
	d.Helper()
	return d.count(d.pick(`(SELECT relname FROM pg_class UNION ALL SELECT proname FROM pg_proc UNION ALL SELECT tgname FROM pg_trigger)
		AS objects (name)`, "sqlite_master") + " WHERE name LIKE 'esthread%'")
}

// kept counts the rows of the one table of changes.
func (d *database) kept() int {
	d.Helper()
	var table string
	catalog := d.pick("SELECT tablename FROM pg_tables WHERE tablename", "SELECT name FROM sqlite_master WHERE name")
	require.NoError(d, d.db.QueryRowContext(d.Context(), catalog+" LIKE 'esthread%changes'").Scan(&table))
	return d.count(table)
}

func (d *database) open(config sqlview.Config) *sqlview.View {
	d.Helper()
	view, err := sqlview.Open(d.Context(), d.db, config)
	require.NoError(d, err)
	return view
}

// plain is a view of all of the table t.
func plain() sqlview.Config {
	return sqlview.Config{Name: "things", Query: "SELECT * FROM t", ID: "id", Watch: []sqlview.Watch{{Table: "t", Column: "id"}}}
}

// things makes the table t with the ids 1 to 3.
func (d *database) things() {
	d.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
}

// shop makes six products, in two categories.
func (d *database) shop() sqlview.Config {
	d.exec(`CREATE TABLE categories (id int PRIMARY KEY, name text);
		CREATE TABLE products (id int PRIMARY KEY, title text, category_id int REFERENCES categories);
		CREATE TABLE variants (id int PRIMARY KEY, product_id int REFERENCES products ON DELETE CASCADE, sku text);
		INSERT INTO categories VALUES (1, 'odd'), (2, 'even');
		INSERT INTO products VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 1), (4, 'd', 2), (5, 'e', 1), (6, 'f', 2);
		INSERT INTO variants VALUES (1, 1, 'a1'), (2, 1, 'a2'), (3, 2, 'b1')`)
	return sqlview.Config{
		Name: "products", ID: "id",
		Query: `SELECT p.id, p.title, c.name AS category, (SELECT ` + d.pick("json_agg(sku ORDER BY v.id)", "json_group_array(sku)") +
			` FROM variants v WHERE v.product_id = p.id) AS skus FROM products p JOIN categories c ON c.id = p.category_id WHERE p.title <> 'hidden'`,
		Watch: []sqlview.Watch{
			{Table: "products", Column: "id"},
			{Table: "variants", Column: "product_id"},
			{Table: "categories", Column: "id", Via: "SELECT category_id, id FROM products"},
		},
	}
}

// documents holds each item's properties, or else its fault.
type documents map[string]string

func textOf(item mapping.Item) string { return cmp.Or(item.Fault, string(item.Properties)) }

// smallPage makes every listing and most changes take several pages.
const smallPage = 2

func (d *database) list(view *sqlview.View) documents {
	d.Helper()
	all := documents{}
	for request := (thread.PageRequest{Limit: smallPage}); ; {
		page, err := view.List(d.Context(), request)
		require.NoError(d, err)
		require.LessOrEqual(d, len(page.Items), smallPage)
		for _, item := range page.Items {
			require.NotContains(d, all, item.ID)
			all[item.ID] = textOf(item)
		}
		if request.Cursor = page.Next; page.Next == "" {
			return all
		}
	}
}

// replica is kept by the feed alone, as a mirror's index is.
type replica struct {
	*database
	view      *sqlview.View
	cursor    string
	documents documents
}

func (d *database) replicate(config sqlview.Config) *replica {
	d.Helper()
	r := &replica{database: d, view: d.open(config)}
	r.load()
	return r
}

func (r *replica) load() {
	r.Helper()
	page, err := r.view.Changes(r.Context(), thread.ChangesRequest{Limit: 1})
	require.NoError(r, err)
	r.cursor, r.documents = page.Cursor, r.list(r.view)
}

// catchUp gives the ids that the feed named, or else why it has expired.
func (r *replica) catchUp() (named []string, expiry string) {
	r.Helper()
	for more := true; more; {
		page, err := r.view.Changes(r.Context(), thread.ChangesRequest{Cursor: r.cursor, Limit: smallPage})
		require.NoError(r, err)
		if page.Expired {
			r.load()
			return nil, page.Why
		}
		require.LessOrEqual(r, len(page.Items), smallPage)
		ids := lists.Map(page.Items, func(changed thread.Changed) string { return changed.ID })
		lookups, err := r.view.Get(r.Context(), ids)
		require.NoError(r, err)
		for i, lookup := range lookups {
			if delete(r.documents, ids[i]); lookup.Status == thread.Found {
				r.documents[ids[i]] = textOf(lookup.Item)
			}
		}
		named, r.cursor, more = append(named, ids...), page.Cursor, page.More
	}
	return lists.SortedDistinct(named), ""
}

// gets demands that the feed has named just these ids, and that no other document has changed.
func (r *replica) gets(ids ...string) {
	r.Helper()
	named, expiry := r.catchUp()
	require.Empty(r, expiry)
	require.ElementsMatch(r, ids, named)
	require.Equal(r, r.list(r.view), r.documents)
}

// follows is gets for a feed that may name more.
func (r *replica) follows() {
	r.Helper()
	_, expiry := r.catchUp()
	require.Empty(r, expiry)
	require.Equal(r, r.list(r.view), r.documents)
}

func (r *replica) expires(why string) {
	r.Helper()
	_, expiry := r.catchUp()
	require.NotEmpty(r, expiry, "the feed has not expired")
	require.Contains(r, expiry, why)
}

func (r *replica) trim(channel string) {
	r.Helper()
	require.NoError(r, r.view.Trim(r.Context(), channel, r.cursor))
}
