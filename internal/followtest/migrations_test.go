//go:build unix

package followtest

import (
	"fmt"
	"strings"
)

// migration changes documents in a way that no trigger notes. Its number is new each time.
type migration struct {
	name       string
	statements func(w *world, number int) []string
}

var migrations = []migration{
	{"column added", func(w *world, number int) []string {
		add := []string{fmt.Sprintf("ALTER TABLE products ADD COLUMN extra_%d int DEFAULT %[1]d", number)}
		if last := w.productColumn("extra_"); last != "" {
			return append(add, "ALTER TABLE products DROP COLUMN "+last)
		}
		return add
	}},
	{"column renamed", func(w *world, number int) []string {
		return []string{fmt.Sprintf("ALTER TABLE products RENAME COLUMN %s TO note_%d", w.productColumn("note_"), number)}
	}},
	{"table truncated and reloaded", func(w *world, _ int) []string {
		return []string{
			"CREATE TEMPORARY TABLE kept AS SELECT * FROM variants WHERE id % 5 > 0",
			w.pick("TRUNCATE variants", "DELETE FROM variants"),
			// The products that get nothing back have no row in the feed.
			"INSERT INTO variants SELECT * FROM kept WHERE product_id IN (SELECT id FROM products)",
			"DROP TABLE kept",
		}
	}},
	{"table swapped by renaming", func(_ *world, number int) []string {
		table := []string{"categories", "tags"}[number%2]
		// The old table stays for a while, with its triggers.
		return []string{
			"DROP TABLE IF EXISTS former", namesTable("coming"),
			fmt.Sprintf("INSERT INTO coming SELECT id, 'swap %d of ' || id FROM %s", number, table),
			"ALTER TABLE " + table + " RENAME TO former", "ALTER TABLE coming RENAME TO " + table,
		}
	}},
	{"trigger dropped", func(w *world, _ int) (statements []string) {
		for _, trigger := range w.rows(w.pick(
			"SELECT tgname::text AS name FROM pg_trigger WHERE tgrelid = 'variants'::regclass AND NOT tgisinternal",
			"SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'variants'",
		)) {
			statements = append(statements, fmt.Sprint("DROP TRIGGER ", trigger["name"], w.pick(" ON variants", "")))
		}
		return append(statements, unseenChange)
	}},
	{"trigger off for one transaction", func(w *world, _ int) []string {
		if !w.onPostgres() {
			var drop, restore []string
			for _, trigger := range w.rows("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'variants'") {
				drop, restore = append(drop, fmt.Sprint("DROP TRIGGER ", trigger["name"])), append(restore, fmt.Sprint(trigger["sql"]))
			}
			return append(append(drop, unseenChange), restore...)
		}
		statements := []string{"ALTER TABLE variants DISABLE TRIGGER USER", unseenChange}
		for _, trigger := range w.rows("SELECT tgname::text FROM pg_trigger WHERE tgrelid = 'variants'::regclass AND NOT tgisinternal") {
			statements = append(statements, fmt.Sprint("ALTER TABLE variants ENABLE ALWAYS TRIGGER ", trigger["tgname"]))
		}
		return statements
	}},
}

const unseenChange = "UPDATE variants SET stock = stock + 1 WHERE id % 7 = 0"

func (w *world) productColumn(prefix string) string {
	for name := range w.rows("SELECT * FROM products WHERE id = 0")[0] {
		if strings.HasPrefix(name, prefix) {
			return name
		}
	}
	return ""
}

func (m migration) apply(w *world) {
	w.mustCommit(m.statements(w, w.random.IntN(1_000_000_000)+1)...)
	w.count("migrations: " + m.name)
}
