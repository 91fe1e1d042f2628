package main

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

const shopTables = `CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT, category_id INTEGER REFERENCES categories (id));
INSERT INTO categories VALUES (1, 'tools');
INSERT INTO products VALUES (1, 'saw', 1), (2, 'axe', 1)`

const shopSettings = `channel: shop
database: ${SHOP}
views:
  - index: @products
    query: SELECT p.id, p.title, c.name AS category FROM products p JOIN categories c ON c.id = p.category_id
    id: id
    watch:
      - {table: products, column: id}
      - {table: categories, column: id, via: "SELECT category_id, id FROM products"}
    mappings: {properties: {category: {type: keyword}}}
  - {index: @categories, query: SELECT * FROM categories, id: id, watch: [{table: categories, column: id}]}
`

// shopRig is the command line of a channel of views, over a database of the user's.
type shopRig struct {
	syncRig
	db *sql.DB
	// objects is a query that names all of the database's tables and triggers.
	objects string
}

func onEachDatabase(t *testing.T, test func(*testing.T, shopRig)) {
	t.Parallel()
	for _, driver := range []string{"sqlite", "pgx"} {
		t.Run(driver, func(t *testing.T) { test(t, newShopRig(t, driver)) })
	}
}

func newShopRig(t *testing.T, driver string) shopRig {
	t.Parallel()
	box, address := servertest.NewSandbox(t), filepath.Join(t.TempDir(), "shop.db")
	dsn, objects := address+"?_pragma=busy_timeout(10000)", "SELECT name FROM sqlite_master"
	if driver == "pgx" {
		address = pgtest.URL(t)
		dsn, objects = address, "SELECT tablename AS name FROM pg_tables UNION SELECT tgname FROM pg_trigger"
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	r := shopRig{syncRig{box, cli{
		flags: []string{"--config", tempFile(t, "shop.yaml", box.Expand(shopSettings))},
		env:   map[string]string{"ELASTICSEARCH_URL": box.Server.URL(), "SHOP": address},
	}}, db, objects}
	r.exec(shopTables)
	return r
}

func (r shopRig) exec(statements string) {
	r.Helper()
	_, err := r.db.ExecContext(r.Context(), statements)
	require.NoError(r, err)
}

func (r shopRig) save(settings string) {
	require.NoError(r, os.WriteFile(r.flags[1], []byte(settings), 0o600))
}

// installed counts the tables and triggers whose names are like a pattern.
func (r shopRig) installed(pattern string) (count int) {
	require.NoError(r, r.db.QueryRowContext(r.Context(), "SELECT count(*) FROM ("+r.objects+") o WHERE name LIKE $1", pattern).Scan(&count))
	return count
}

func (r syncRig) status(args ...string) (status adapter.Status) {
	require.NoError(r, json.Unmarshal([]byte(r.ok(r, append(args, "status", "--json")...)), &status))
	return status
}

func TestViewsFromFirstLookToRetirement(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r shopRig) {
		script := r.ok(t, "install", "--print")
		r.gives(0, adapter.Counts{Created: 3}, "refresh", "--dry-run")
		r.gives(3, adapter.Counts{OnlyInThread: 3}, "verify")
		assert.Contains(t, r.ok(t, "status"), "products: missing")
		assert.Empty(t, r.ok(t, "conflicts"))
		assert.Zero(t, r.installed("esthread%"))

		r.exec(script)
		migrated := r.installed("esthread%")
		r.ok(t, "install")
		r.gives(0, adapter.Counts{Created: 3}, "sync")
		assert.Equal(t, migrated, r.installed("esthread%"), "the printed SQL is all that is needed")
		assert.Zero(t, r.installed(threadTable))
		assert.JSONEq(t, `{"id":1,"title":"saw","category":"tools"}`, r.Source("@products/1"))
		assert.Contains(t, string(r.Do(http.MethodGet, "/@products/_mapping", "")), `"category":{"type":"keyword"}`)
		assert.Contains(t, r.ok(t, "status"), "categories-gen1, as declared")

		r.exec("UPDATE products SET title = 'adze' WHERE id = 2")
		down := faultproxy.Start(t, "", func(call *faultproxy.Call) { call.Reset() })
		status := r.status("--url", down.URL())
		assert.EqualValues(t, 1, status.Waiting)
		assert.NotEmpty(t, status.Problems)
		r.gives(3, adapter.Counts{InSync: 2, Different: 1}, "verify")
		assert.Contains(t, r.run(t, "publish").stderr, "publish does not go with views")

		r.exec("ALTER TABLE products RENAME COLUMN title TO label")
		assert.Contains(t, r.ok(t, "status"), "its query does not run")
		assert.Contains(t, r.ok(t, "status", "--channel", ""), "shop")
		assert.Equal(t, exitUsage, r.run(t, "drop").status)
		assert.Contains(t, r.run(t, "drop", "--channel", "shpo").stderr, `no channel "shpo", only ["shop"]`)
		r.ok(t, "drop", "--channel", "shop")
		assert.NotContains(t, r.ok(t, "status", "--channel", ""), "shop")
		r.ok(t, "uninstall")
		assert.Equal(t, 2, r.installed("esthread%"), "only the ledger's tables stay")
	})
}

func TestAMistakeInOneViewInstallsNone(t *testing.T) {
	r := newShopRig(t, "sqlite")
	r.save(r.Expand(strings.Replace(shopSettings, "SELECT * FROM", "SELECT nope FROM", 1)))
	for _, name := range []string{"install", "refresh", "follow"} {
		result := r.run(t, name)
		assert.Equal(t, exitUsage, result.status)
		assert.Regexp(t, "shop.yaml: line 11: .*nope", result.stderr)
	}
	r.save(r.Expand(shopSettings))
	assert.Equal(t, exitUsage, r.run(t, "refresh", "--channel", " shop").status)
	assert.Zero(t, r.installed("esthread%"))
}

func TestTheUsersFileIsLeftAlone(t *testing.T) {
	r := newShopRig(t, "sqlite")
	mistyped := filepath.Join(t.TempDir(), "shpo.db")
	before, err := os.ReadFile(r.env["SHOP"])
	require.NoError(t, err)
	for _, line := range []string{"init products", "install --print", "status", "verify", "refresh --dry-run", "uninstall"} {
		assert.Contains(t, []int{exitOK, exitDifferences}, r.run(t, strings.Fields(line)...).status, line)
	}
	after, err := os.ReadFile(r.env["SHOP"])
	require.NoError(t, err)
	assert.Equal(t, before, after)

	for _, line := range []string{"init products", "install", "uninstall", "status", "verify", "sync", "follow"} {
		result := r.run(t, append(strings.Fields(line), "--database", mistyped)...)
		assert.Equal(t, exitFailed, result.status, line)
		assert.Contains(t, result.stderr, mistyped+" does not exist")
	}
	assert.NoFileExists(t, mistyped)
	assert.Contains(t, r.run(t, "verify", "--log", r.env["SHOP"]).stderr, "which this command reads")
}

func TestTheThreadCanHoldTheViewsLedger(t *testing.T) {
	r := newShopRig(t, "sqlite")
	r.flags = append(r.flags, "--thread", filepath.Join(t.TempDir(), "ledger.db"))
	assert.NotContains(t, r.ok(t, "install", "--print"), ledgerTable)
	r.gives(0, adapter.Counts{Created: 3}, "refresh")
	assert.Zero(t, r.installed(ledgerTable))
	assert.Len(t, r.status().LastRuns, 1)
}

func TestWhatInitPrintsWorks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r shopRig) {
		// The table's name becomes the index's, which has to be the sandbox's.
		table := r.Expand("@products")
		r.exec(`ALTER TABLE products ADD COLUMN "no" TEXT; ALTER TABLE products RENAME TO "` + table + `"`)
		r.save("")
		r.env["DATABASE_URL"] = r.env["SHOP"]
		r.save(r.ok(t, "init", table, "--database", r.env["SHOP"], "--compress"))
		r.gives(0, adapter.Counts{Created: 2}, "refresh")
		assert.JSONEq(t, `{"id":1,"title":"saw","category_id":1,"no":null,"category":{"name":"tools"}}`, r.Source("@products/1"))
		assert.Contains(t, r.run(t, "init", "wares").stderr, `there is no table "wares"`)
	})
}

func TestInitPrintsNoPassword(t *testing.T) {
	r := newShopRig(t, "pgx")
	address, err := url.Parse(r.env["SHOP"])
	require.NoError(t, err)
	password, needed := address.User.Password()
	if !needed {
		password = "hunter2"
	}
	address.User = url.UserPassword(address.User.Username(), password)
	address.RawQuery += "&sslpassword=" + password
	args := []string{"init", "products", "--database", address.String(), "--url", "http://u:" + password + "@127.0.0.1"}
	result := r.run(t, args...)
	assert.Contains(t, result.stdout, "database: postgres://"+address.User.Username()+"@"+address.Host)
	assert.Contains(t, result.stderr, "set PGPASSWORD")
	assert.NotContains(t, result.stdout+result.stderr, password)

	r.env["DATABASE_URL"] = address.String()
	assert.Contains(t, r.ok(t, args...), "database: ${DATABASE_URL}\n")
}

func TestAViewsChannelIsNotRunOnAnEmptyThread(t *testing.T) {
	r := newWriteRig(t)
	file := filepath.Join(t.TempDir(), "shop.db")
	_, err := sqlitetest.OpenFile(t, file).ExecContext(t.Context(), "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
	require.NoError(t, err)
	settings := tempFile(t, "views.yaml", `views: [{index: `+r.Index+`, query: SELECT id FROM t, id: id, watch: [{table: t, column: id}]}]`)
	r.given("").ok(t, "sync", "--config", settings, "--channel", "shop", "--database", file)
	result := r.given("").run(t, "refresh", "--thread", file, "--channel", "shop", "--mirror", "--indices", r.Index, "--allow-mass-delete")
	assert.Contains(t, result.stderr, "put its views in a settings file")
	assert.Len(t, r.Stored(), 1)
}
