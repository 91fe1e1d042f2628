package sqlview_test

import (
	"path/filepath"
	"testing"

	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

func TestARowThatReplaceDisplacesArrives(t *testing.T) {
	d := onSQLite(t)
	d.exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE COLLATE NOCASE, mail TEXT);
		CREATE UNIQUE INDEX by_mail ON t (lower(mail)) WHERE mail <> '';
		INSERT INTO t VALUES (1, 'a', 'a@x'), (2, 'b', 'b@x'), (3, 'c', 'c@x'), (4, 'd', '')`)
	r := d.replicate(plain())
	d.exec("REPLACE INTO t VALUES (5, 'A', '')")
	r.gets("1", "5")
	d.exec("INSERT OR REPLACE INTO t VALUES (6, 'f', 'B@X')")
	r.gets("2", "6")
	d.exec("UPDATE OR REPLACE t SET code = 'c' WHERE id = 4")
	r.gets("3", "4")
}

func TestAReplacedChildNamesItsFormerParent(t *testing.T) {
	d := onSQLite(t)
	r := d.replicate(d.shop())
	d.exec("REPLACE INTO variants VALUES (3, 5, 'moved')")
	r.gets("2", "5")
}

func TestARestoredFileExpiresTheFeed(t *testing.T) {
	d := onSQLite(t)
	d.things()
	r, backup := d.replicate(plain()), filepath.Join(t.TempDir(), "backup.db")
	d.exec("VACUUM INTO '" + backup + "'")
	d.exec("UPDATE t SET n = 0 WHERE id = 1")
	r.gets("1")

	d.db = sqlitetest.OpenFile(t, backup)
	d.exec("UPDATE t SET n = 0 WHERE id > 1")
	r.view = d.open(plain())
	r.expires("restored")
}
