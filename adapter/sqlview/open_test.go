package sqlview_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/threadtest"
)

func TestAMistakeIsNamedBeforeAnythingIsInstalled(t *testing.T) {
	onBoth(t, func(d *database) {
		sound := d.shop()
		d.exec("CREATE VIEW named AS SELECT * FROM categories")
		for _, c := range []struct {
			says    string
			mistake func(*sqlview.Config)
		}{
			{"needs a name", func(c *sqlview.Config) { c.Name = "" }},
			{"needs a query", func(c *sqlview.Config) { c.Query = " ;" }},
			{"its query does not run", func(c *sqlview.Config) { c.Query = "SELEC 1" }},
			{"its query does not run", func(c *sqlview.Config) { c.Query = "SELECT id FROM prodcts" }},
			{"its query does not run", func(c *sqlview.Config) { c.Query = "SELECT id FROM products; DROP TABLE variants" }},
			{`no column "key", only ["id" "title"`, func(c *sqlview.Config) { c.ID = "key" }},
			{`no column "shard"`, func(c *sqlview.Config) { c.Routing = "shard" }},
			{`two columns named "id"`, func(c *sqlview.Config) { c.Query = "SELECT p.id, c.id FROM products p, categories c" }},
			{`no table "variant"`, func(c *sqlview.Config) { c.Watch[1].Table = "variant" }},
			{`no table "nowhere"`, func(c *sqlview.Config) { c.Ignore = []string{"nowhere"} }},
			{`no column "product"`, func(c *sqlview.Config) { c.Watch[1].Column = "product" }},
			{"it is a view", func(c *sqlview.Config) { c.Watch[2].Table = "named" }},
			{"its Via has 1 columns", func(c *sqlview.Config) { c.Watch[2].Via = "SELECT id FROM products" }},
			{"give the watched value first", func(c *sqlview.Config) { c.Watch[2].Via = "SELECT id, category_id FROM products" }},
			{"its Via does not run", func(c *sqlview.Config) { c.Watch[2].Via = "SELECT kind, id FROM products" }},
			{`"variants": watch its column "product_id"`, func(c *sqlview.Config) { c.Watch = slices.Delete(c.Watch, 1, 2) }},
			{`"categories": watch its column "id" via "SELECT category_id, id FROM products"`, func(c *sqlview.Config) {
				c.Query, c.Watch = strings.Replace(c.Query, "categories", "named", 1), c.Watch[:2]
			}},
		} {
			config := sound
			config.Watch = slices.Clone(sound.Watch)
			c.mistake(&config)
			_, err := sqlview.Open(d.Context(), d.db, config)
			assert.ErrorIs(d, err, eserr.ErrInvalid, c.says)
			assert.ErrorContains(d, err, c.says)
		}
		assert.Zero(d, d.objects())
		assert.Equal(d, 3, d.count("variants"))
	})
}

func TestAViaThatCannotBeComparedWithItsColumnIsRefused(t *testing.T) {
	d := onPostgres(t)
	config := d.shop()
	config.Watch[2].Via = "SELECT json_build_array(category_id), id FROM products"
	_, err := sqlview.Open(t.Context(), d.db, config)
	require.ErrorIs(t, err, eserr.ErrInvalid)
	assert.ErrorContains(t, err, `the watch on "categories"`)
}

func TestAnIgnoredTableIsNotFollowed(t *testing.T) {
	onBoth(t, func(d *database) {
		config := d.shop()
		config.Watch, config.Ignore = config.Watch[:2], []string{"categories"}
		r := d.replicate(config)
		d.exec("UPDATE categories SET name = 'new'; DELETE FROM variants WHERE id = 3")
		named, _ := r.catchUp()
		assert.Equal(d, []string{"2"}, named)
	})
}

func TestAQueryMayBeAsAFileHasIt(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		r := d.replicate(plain())
		for _, query := range []string{"\uFEFFSELECT * FROM t;\r\n", "-- all\r\nSELECT *\r\nFROM t -- rows", "SELECT * FROM t; -- end\n", "WITH u AS (SELECT * FROM t) SELECT * FROM u ORDER BY n"} {
			config := plain()
			config.Query = query
			assert.Equal(d, r.documents, d.list(d.open(config)), query)
		}
	})
}

func TestOddNamesStayNames(t *testing.T) {
	onBoth(t, func(d *database) {
		schema := d.pick(`"My Shop".`, "")
		d.exec(d.pick(`CREATE SCHEMA "My Shop"; `, "") + `CREATE TABLE ` + schema + `"Order ""Lines""; --" ("Line's $$ ID" int PRIMARY KEY, "select" text, "50% {count}?" int);
			INSERT INTO ` + schema + `"Order ""Lines""; --" VALUES (1, 'a', 1)`)
		for i, table := range []string{d.pick("My Shop.", "") + `Order "Lines"; --`, schema + `"Order ""Lines""; --"`} {
			r := d.replicate(sqlview.Config{
				Name: fmt.Sprint(`the "lines'; `, i), Query: "SELECT * FROM " + schema + `"Order ""Lines""; --"`, ID: "Line's $$ ID",
				Watch: []sqlview.Watch{{Table: table, Column: "Line's $$ ID"}},
			})
			d.exec("UPDATE " + schema + `"Order ""Lines""; --" SET "select" = 'b'`)
			r.gets("1")
			assert.Equal(d, `{"Line's $$ ID":1,"select":"b","50% {count}?":1}`, r.documents["1"])
		}
	})
}

func TestInstallingTwiceIsHarmlessAndUninstallingLeavesNothing(t *testing.T) {
	onBoth(t, func(d *database) {
		config := d.shop()
		r := d.replicate(config)
		installed := d.objects()
		d.open(config)
		assert.Equal(d, installed, d.objects())
		d.exec("DELETE FROM variants")
		r.gets("1", "2")

		for range 2 {
			require.NoError(d, sqlview.Uninstall(d.Context(), d.db, config.Name))
		}
		d.exec("UPDATE products SET title = 'x'")
		r.expires("its capture lacks")
		assert.Zero(d, d.objects())
	})
}

func TestAMigrationToolCanInstallTheCapture(t *testing.T) {
	onBoth(t, func(d *database) {
		config := d.shop()
		config.NoInstall = true
		r := d.replicate(config)
		assert.Zero(d, d.objects())
		r.expires("its capture lacks")

		ledgerSQL, err := sqlstore.LedgerSQL(d.Context(), d.db)
		require.NoError(d, err)
		for range 2 {
			d.exec(strings.ReplaceAll(ledgerSQL+r.view.InstallSQL(), "\n", "\r\n"))
		}
		ledger, err := sqlstore.OpenLedger(d.Context(), d.db)
		require.NoError(d, err)
		require.NoError(d, threadtest.CheckLedger(d.Context(), ledger))
		r.load()
		d.exec("UPDATE categories SET name = 'x' WHERE id = 1")
		r.gets("1", "3", "5")
	})
}

func TestAProposalWorksAsItIs(t *testing.T) {
	onBoth(t, func(d *database) {
		d.shop()
		d.exec(`CREATE TABLE stock (variant_id int REFERENCES variants, "Depot" text, n int, PRIMARY KEY (variant_id, "Depot"));
			INSERT INTO stock VALUES (1, 'north', 5)`)
		propose := func(table string) *replica {
			proposal, err := sqlview.Propose(d.Context(), d.db, table)
			require.NoError(d, err)
			assert.True(d, json.Valid(proposal.Mappings))
			return d.replicate(proposal.Config)
		}
		products := propose("products")
		assert.JSONEq(d, `{"id":2,"title":"b","category_id":2,"category":{"name":"even"},"variants":[{"id":3,"sku":"b1"}]}`, products.documents["2"])
		d.exec("UPDATE categories SET name = 'x' WHERE id = 2; DELETE FROM variants WHERE id = 2")
		products.gets("1", "2", "4", "6")

		stock := propose("stock")
		d.exec(`UPDATE stock SET "Depot" = 'south'`)
		stock.gets("1:north", "1:south")
	})
}
