package sqlview_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/pgtest"
)

func TestALateCommitArrivesAndHoldsUpNoOther(t *testing.T) {
	d := onPostgres(t)
	d.things()
	r := d.replicate(plain())
	late := d.begin("UPDATE t SET n = 0 WHERE id = 1")
	d.exec("UPDATE t SET n = 0 WHERE id = 2")
	r.gets("2")
	r.trim("shop")
	d.exec("UPDATE t SET n = 0 WHERE id = 3")
	r.gets("3")
	r.trim("shop")
	require.NoError(t, late.Commit())
	r.gets("1")
}

func TestAViaSeesARowThatWasAddedBesideTheChange(t *testing.T) {
	d := onPostgres(t)
	r := d.replicate(d.shop())
	rename := d.begin("UPDATE categories SET name = 'new' WHERE id = 1")
	d.exec("INSERT INTO products VALUES (7, 'g', 1)")
	r.gets("7")
	require.NoError(t, rename.Commit())
	r.gets("1", "3", "5", "7")
}

func TestAChangePastTheCapThatCommitsLateExpiresTheFeed(t *testing.T) {
	d := onPostgres(t)
	d.things()
	config := plain()
	config.MostChanges = 2
	r := d.replicate(config)
	late := d.begin("UPDATE t SET n = n + 1; UPDATE t SET n = n + 1")
	r.expires("more changes")
	r.gets()
	require.NoError(t, late.Commit())
	r.expires("more changes")
}

func TestPartitionsAreFollowed(t *testing.T) {
	d := onPostgres(t)
	d.exec(`CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
		INSERT INTO t VALUES (1, 1), (2, 2), (11, 11)`)
	r := d.replicate(plain())
	d.exec("DELETE FROM t WHERE id = 1; INSERT INTO high VALUES (12, 12); UPDATE t SET id = 13 WHERE id = 2")
	r.gets("1", "12", "2", "13")
	for _, unseen := range []string{
		"CREATE TABLE top (LIKE t); INSERT INTO top VALUES (21, 21); ALTER TABLE t ATTACH PARTITION top FOR VALUES FROM (20) TO (30)",
		"TRUNCATE high", "ALTER TABLE t DETACH PARTITION low",
	} {
		d.exec(unseen)
		r.expires("")
		d.exec("UPDATE top SET n = n + 1")
		r.gets("21")
	}
}

func TestAFunctionThatIsRedefinedExpiresTheFeed(t *testing.T) {
	d := onPostgres(t)
	d.things()
	define := func(name string, factor int) {
		d.exec(fmt.Sprintf("CREATE OR REPLACE FUNCTION %s(int) RETURNS int LANGUAGE sql AS 'SELECT $1 * %d'", name, factor))
	}
	define(`"Own"`, 2)
	define("viewed", 2)
	d.exec("CREATE VIEW v AS SELECT id, viewed(n) AS n FROM t")
	config := plain()
	config.Query = `SELECT id, "Own"(n) AS n FROM v`
	r := d.replicate(config)
	define("unused", 3)
	r.gets()
	for _, name := range []string{`"Own"`, "viewed"} {
		define(name, 3)
		r.expires("redefined")
	}
}

func TestARoleThatOwnsNothingCanUseWhatAMigrationInstalled(t *testing.T) {
	d := onPostgres(t)
	role := `"Reader ` + rand.Text() + `"`
	d.db.SetMaxOpenConns(1)
	d.things()
	d.exec("CREATE ROLE " + role + "; GRANT SELECT ON t TO " + role + "; SET ROLE " + role)
	config := plain()
	config.NoInstall = true
	ledgerSQL, err := sqlstore.LedgerSQL(t.Context(), d.db)
	require.NoError(t, err)
	d.exec("RESET ROLE; " + ledgerSQL + d.open(config).InstallSQL() + "SET ROLE " + role)

	r := d.replicate(plain())
	d.exec("RESET ROLE; DELETE FROM t WHERE id = 1; SET ROLE " + role)
	r.gets("1")
	r.trim("shop")
	ledger, err := sqlstore.OpenLedger(t.Context(), d.db)
	require.NoError(t, err)
	require.NoError(t, threadtest.CheckLedger(t.Context(), ledger))
}

func TestATruncateAndReloadNeverLooksEmpty(t *testing.T) {
	d := onPostgres(t)
	d.things()
	view := d.open(plain())
	d.db.SetMaxIdleConns(0)
	d.exec("DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_isolation = serializable', current_database()); END $$")
	reload := d.begin("TRUNCATE t; INSERT INTO t VALUES (1, 9)")
	var reader sync.WaitGroup
	reader.Go(func() {
		page, err := view.List(t.Context(), thread.PageRequest{Limit: 10})
		assert.NoError(t, err)
		assert.Len(t, page.Items, 1)
	})
	require.Eventually(t, func() bool { return d.count("pg_locks WHERE NOT granted AND relation = 't'::regclass") > 0 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, reload.Commit())
	reader.Wait()
}

func TestNoRoleNeedsANewRight(t *testing.T) {
	d := onPostgres(t)
	owner, writer := "owner_"+strings.ToLower(rand.Text()), "writer_"+strings.ToLower(rand.Text())
	d.db.SetMaxOpenConns(1)
	d.exec("CREATE ROLE " + owner + "; CREATE ROLE " + writer + "; GRANT CREATE ON SCHEMA public TO " + owner + "; SET ROLE " + owner)
	d.things()
	r := d.replicate(plain())
	d.exec("GRANT ALL ON t TO " + writer + "; SET ROLE " + writer + "; DELETE FROM t WHERE id = 1; SET ROLE " + owner)
	r.gets("1")

	d.exec("RESET ROLE; REVOKE CREATE ON SCHEMA public FROM " + owner + "; SET ROLE " + owner)
	r.view = d.open(plain())
	r.trim("shop")
	d.exec("RESET ROLE; SET session_replication_role = replica; DELETE FROM t WHERE id = 2")
	r.gets("2")
}

func TestInstallingDoesNotWaitForAnOpenTransaction(t *testing.T) {
	d := onPostgres(t)
	d.things()
	open := d.begin("UPDATE t SET n = 0")
	_, err := sqlview.Open(t.Context(), d.db, plain())
	require.ErrorContains(t, err, "an open transaction holds the table")
	require.NoError(t, open.Commit())
	d.open(plain())
}

func TestAViewWorksBehindAPooler(t *testing.T) {
	t.Parallel()
	db, err := sql.Open("pgx", pgtest.PooledURL(t, 2)+"&default_query_exec_mode=exec")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	d := &database{t, db, true}
	r := d.replicate(d.shop())
	late := d.begin("DELETE FROM variants WHERE id = 3")
	d.exec("UPDATE categories SET name = 'x' WHERE id = 1")
	r.gets("1", "3", "5")
	r.trim("shop")
	require.NoError(t, late.Commit())
	r.gets("2")
	require.NoError(t, sqlview.Uninstall(t.Context(), db, "products"))
}
