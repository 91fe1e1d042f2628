package sqlview_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
)

func TestEachKindOfChangeNamesItsDocuments(t *testing.T) {
	onBoth(t, func(d *database) {
		d.db.SetMaxOpenConns(1)
		d.exec(d.pick("SELECT 1", "PRAGMA foreign_keys = ON"))
		r := d.replicate(d.shop())
		r.gets()
		for _, c := range []struct{ change, ids string }{
			{"INSERT INTO products VALUES (7, 'g', 1)", "7"},
			{"UPDATE products SET title = 'hidden' WHERE id = 7", "7"},
			{"UPDATE products SET id = 8, title = 'h' WHERE id = 7", "7 8"},
			{"INSERT INTO variants VALUES (4, 3, 'c1')", "3"},
			{"UPDATE variants SET product_id = 4 WHERE id = 4", "3 4"},
			{"UPDATE categories SET name = 'uneven' WHERE id = 1", "1 3 5 8"},
			{"DELETE FROM products WHERE id = 1", "1"},
			{"BEGIN; DELETE FROM variants; ROLLBACK", ""},
			{"UPDATE products SET title = 'all'; UPDATE categories SET name = 'both'", "2 3 4 5 6 8"},
		} {
			d.exec(c.change)
			r.gets(strings.Fields(c.ids)...)
		}
	})
}

func TestAChildThatChangedWhileNothingFollowedArrives(t *testing.T) {
	onBoth(t, func(d *database) {
		config := d.shop()
		r := d.replicate(config)
		d.exec("INSERT INTO variants VALUES (4, 5, 'e1'); UPDATE variants SET sku = 'new' WHERE id = 3")
		r.view = d.open(config)
		r.gets("2", "5")
	})
}

func TestTablesNeedNoForeignKey(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		d.exec("CREATE TABLE notes (about text, note text)")
		config := plain()
		config.Query = "SELECT id, (SELECT max(note) FROM notes WHERE about = CAST(t.id AS text)) AS note FROM t"
		config.Watch = append(config.Watch, sqlview.Watch{Table: "notes", Column: "about"})
		r := d.replicate(config)
		d.exec("INSERT INTO notes VALUES ('2', 'x'), ('nobody', 'y'), (NULL, 'z')")
		r.follows()
		assert.JSONEq(d, `{"id":2,"note":"x"}`, r.documents["2"])
	})
}

func TestAKeyMayBeAUUID(t *testing.T) {
	onBoth(t, func(d *database) {
		const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1"
		d.exec(`CREATE TABLE t (id uuid PRIMARY KEY, n int); INSERT INTO t VALUES ('` + id + `1', 1), ('` + id + `2', 2), ('` + id + `3', 3)`)
		r := d.replicate(plain())
		d.exec("DELETE FROM t WHERE n = 1; UPDATE t SET n = 9 WHERE n = 3")
		r.gets(id+"1", id+"3")
		lookups, err := r.view.Get(d.Context(), []string{"no uuid", id + "2"})
		require.NoError(d, err)
		assert.Equal(d, []thread.Status{thread.Deleted, thread.Found}, []thread.Status{lookups[0].Status, lookups[1].Status})
	})
}

func TestAKeyMayBeTwoColumns(t *testing.T) {
	onBoth(t, func(d *database) {
		d.exec(`CREATE TABLE lines (orders int, line text, n int, PRIMARY KEY (orders, line));
			INSERT INTO lines VALUES (1, 'a', 1), (1, 'it''s', 2), (2, 'a', 3)`)
		r := d.replicate(sqlview.Config{
			Name: "lines", Query: "SELECT orders || '-' || line AS id, n FROM lines", ID: "id",
			Watch: []sqlview.Watch{{Table: "lines", Column: "orders", Via: "SELECT orders, orders || '-' || line FROM lines"}},
		})
		for _, change := range []string{
			"DELETE FROM lines WHERE n = 2", "UPDATE lines SET line = 'b' WHERE n = 1", "UPDATE lines SET orders = 3", "INSERT INTO lines VALUES (4, 'a', 4)", "DELETE FROM lines",
		} {
			d.exec(change)
			r.follows()
		}
		assert.Empty(d, r.documents)
	})
}

func TestWritesToOtherTablesLeaveNoTraceAndTheRestIsTrimmed(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		d.exec("CREATE TABLE other (n int)")
		r := d.replicate(plain())
		idle := d.kept()
		for range 20 {
			d.exec("INSERT INTO other VALUES (1)")
		}
		r.gets()
		assert.Equal(d, idle, d.kept())

		d.exec("UPDATE t SET n = 0")
		backlog, err := r.view.Backlog(d.Context(), r.cursor)
		require.NoError(d, err)
		assert.EqualValues(d, 3, backlog.Changes)
		assert.Less(d, backlog.Age, time.Minute)
		r.gets("1", "2", "3")
		r.trim("shop")
		assert.Equal(d, idle, d.kept())
		r.gets()
	})
}

func TestChangesAreKeptForTheSlowestChannel(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		quick, slow, unknown := d.replicate(plain()), d.replicate(plain()), d.replicate(plain())
		slow.trim("slow")
		d.exec("UPDATE t SET n = 0")
		quick.follows()
		quick.trim("quick")
		slow.gets("1", "2", "3")

		require.NoError(d, slow.view.Trim(d.Context(), "slow", ""))
		unknown.expires("")
	})
}

func TestPastItsCapTheFeedExpires(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		config := plain()
		config.MostChanges = 10
		r := d.replicate(config)
		for range 100 {
			d.exec("UPDATE t SET n = n + 1")
		}
		assert.Less(d, d.kept(), 100)
		r.expires("more changes were made than it keeps")
		d.exec("DELETE FROM t WHERE id = 2")
		r.gets("2")
	})
}

func TestWhatTriggersDoNotSeeExpiresTheFeed(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		r := d.replicate(plain())
		trigger := func() (name string) {
			find := d.pick("SELECT tgname FROM pg_trigger WHERE tgname LIKE 'esthread%'", "SELECT name FROM sqlite_master WHERE name LIKE 'esthread%update'")
			require.NoError(d, d.db.QueryRowContext(d.Context(), find).Scan(&name))
			return name
		}()
		unseen := []string{
			"DROP TRIGGER " + trigger + d.pick(" ON t", "") + "; UPDATE t SET n = 5",
			"ALTER TABLE t ADD COLUMN more int DEFAULT 7",
			"CREATE TABLE next AS SELECT * FROM t WHERE id < 3; ALTER TABLE t RENAME TO former; ALTER TABLE next RENAME TO t",
		}
		if d.postgres {
			unseen = append(unseen, "TRUNCATE t; INSERT INTO t VALUES (1, 1)",
				"ALTER TABLE t DISABLE TRIGGER ALL; UPDATE t SET n = 6; ALTER TABLE t ENABLE TRIGGER ALL", "ALTER TABLE t ALTER id TYPE bigint")
		}
		for _, change := range unseen {
			d.exec(change)
			r.expires("")
			d.exec("UPDATE t SET n = n + 1 WHERE id = 1")
			r.gets("1")
		}
		config := plain()
		config.Query += " WHERE n > 0"
		r.view = d.open(config)
		r.expires("another query")
	})
}

func TestTheHostsWritesOutliveAWatchedColumn(t *testing.T) {
	onBoth(t, func(d *database) {
		r := d.replicate(d.shop())
		d.exec("ALTER TABLE variants RENAME COLUMN product_id TO owner_id; UPDATE variants SET sku = 'x'")
		if d.postgres {
			d.exec("ALTER TABLE variants DROP COLUMN owner_id; INSERT INTO variants VALUES (9, 'y'); DELETE FROM variants")
		}
		_, err := r.view.Changes(d.Context(), thread.ChangesRequest{Cursor: r.cursor, Limit: 1})
		assert.ErrorContains(d, err, "product_id")
	})
}

func TestACursorOfElsewhereHasExpiredAndOneOfALaterReleaseIsRefused(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		r := d.replicate(plain())
		r.cursor = "17"
		r.expires("not one of a view's")
		_, err := r.view.Changes(d.Context(), thread.ChangesRequest{Cursor: `{"v":2}`, Limit: 1})
		assert.ErrorIs(d, err, eserr.ErrNewerFormat)
	})
}
