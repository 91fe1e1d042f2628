package sqlview

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/sqltext"
)

// noteChange is the body of a watch's trigger function. It runs with its owner's rights, reads no table and
// waits for nothing. A change that it cannot note, or that is past the cap, is counted as skipped. Its
// handler encloses no write, so that it gives the host's transaction no subtransaction to keep track of.
const noteChange = `
DECLARE
	old_value text; new_value text; old_row text; unreadable boolean := false;
BEGIN
	-- For the types {types}.
	IF to_regclass({changes text}) IS NULL THEN RETURN NULL; END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN old_value := OLD.{column}::text; old_row := {old row}; END IF;
		IF TG_OP <> 'DELETE' THEN new_value := NEW.{column}::text; END IF;
	EXCEPTION WHEN OTHERS THEN
		unreadable := true;
	END;
	IF unreadable OR pg_sequence_last_value({count}) > pg_sequence_last_value({ceiling}) THEN
		PERFORM pg_try_advisory_xact_lock_shared({lock});
		PERFORM nextval({skips});
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO {changes} VALUES (txid_current(), nextval({count}), {watch}, old_value, old_row, clock_timestamp());
	END IF;
	IF TG_OP = 'INSERT' OR TG_OP = 'UPDATE' AND new_value IS DISTINCT FROM old_value THEN
		INSERT INTO {changes} VALUES (txid_current(), nextval({count}), {watch}, new_value, NULL, clock_timestamp());
	END IF;
	RETURN NULL;
END
`

func (p *postgres) functionBody(w *watch) string {
	oldRow := "NULL"
	if w.oldColumns != nil {
		oldRow = "json_build_object(" + strings.Join(lists.Map(w.oldColumns, func(c column) string {
			return sqltext.PostgresText(c.name) + ", OLD." + sqltext.Name(c.name)
		}), ", ") + ")::text"
	}
	// A session keeps the types that it first met, so another type has to give another function.
	types := lists.Map(append([]column{w.column}, w.oldColumns...), func(c column) string { return c.declared })
	return strings.NewReplacer(
		"{types}", shortDigest(types...), "{column}", sqltext.Name(w.column.name), "{old row}", oldRow,
		"{changes}", p.own("changes"), "{changes text}", p.ownText("changes"), "{watch}", sqltext.Text(w.key),
		"{count}", p.ownText("count"), "{ceiling}", p.ownText("ceiling"), "{skips}", p.ownText("skips"),
		"{lock}", p.lockKey(skipperLock),
	).Replace(noteChange)
}

func (p *postgres) steps(ctx context.Context, l *layout) ([]installStep, error) {
	tables, err := p.tablesStep(ctx, l)
	if err != nil {
		return nil, err
	}
	steps := []installStep{tables}
	for _, w := range l.triggered() {
		step, err := p.watchStep(ctx, w)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (p *postgres) tablesStep(ctx context.Context, l *layout) (installStep, error) {
	step := installStep{what: "its table of changes", statements: []string{
		"CREATE SEQUENCE IF NOT EXISTS " + p.own("count"),
		"CREATE SEQUENCE IF NOT EXISTS " + p.own("ceiling"),
		"CREATE SEQUENCE IF NOT EXISTS " + p.own("skips"),
		"SELECT " + p.raiseCeiling(l),
		"CREATE TABLE IF NOT EXISTS " + p.own("state") + " (name text PRIMARY KEY, mark text, number bigint)",
		fmt.Sprintf("INSERT INTO %s VALUES ('version', NULL, %d) ON CONFLICT DO NOTHING", p.own("state"), captureVersion),
		"CREATE TABLE IF NOT EXISTS " + p.own("changes") + " (xid bigint, number bigint, watch text NOT NULL, value text, " +
			"old_row text, noted timestamptz NOT NULL, PRIMARY KEY (xid, number))",
	}}
	all := arrayOf(lists.Map([]string{"changes", "state", "count", "ceiling", "skips"}, p.own))
	err := queryRow(ctx, p.pool, "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest($1::text[]) AS name", []any{all}, &step.done)
	if err != nil || !step.done {
		return step, err
	}
	var version int
	err = queryRow(ctx, p.pool, "SELECT number FROM "+p.own("state")+" WHERE name = 'version'", nil, &version)
	return step, cmp.Or(err, checkVersion(version))
}

// raiseCeiling lets triggers note as many changes again as the cap allows.
func (p *postgres) raiseCeiling(l *layout) string {
	return fmt.Sprintf("setval(%s, %s + %d)", p.ownText("ceiling"), p.lastValue("count"), min(l.config.MostChanges, math.MaxInt64/2))
}

func (p *postgres) lastValue(sequence string) string {
	return "coalesce(pg_sequence_last_value(" + p.ownText(sequence) + "), 0)"
}

// listTargets gives a table and its descendants: whether each needs a trigger of its own, which a partition
// does not, whether it has one that works, and its owner.
const listTargets = withDescendants + `SELECT format('%I.%I', nspname, relname), NOT relispartition OR c.oid = to_regclass($3),
	EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = to_regproc($2) AND tgenabled = 'A'),
	relowner::regrole::text
FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') ORDER BY 1`

func (p *postgres) watchStep(ctx context.Context, w *watch) (installStep, error) {
	function, trigger, body := p.own(w.key), p.prefix+w.key, p.functionBody(w)
	settings := []string{"search_path = pg_catalog, pg_temp"}
	if !w.column.hasOneSpelling() && w.column.kind != textValue || w.oldColumns != nil {
		settings = append(settings, spelling...)
	}
	quote := "$body_" + shortDigest(body) + "$"
	step := installStep{what: fmt.Sprintf("the trigger on %q", w.table.label), statements: []string{
		fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER\nSET %s AS %s",
			function, strings.Join(settings, " SET "), quote+body+quote),
		"REVOKE ALL ON FUNCTION " + function + " FROM PUBLIC",
	}}
	var installed string
	if err := queryRow(ctx, p.pool, "SELECT prosrc FROM pg_proc WHERE oid = to_regproc($1)", []any{function}, &installed); err != nil {
		return step, err
	}
	step.done = sameSQL(installed, body)
	err := query(ctx, p.pool, listTargets, []any{arrayOf([]string{w.table.sql}), function, w.table.sql}, func(rows *sql.Rows) error {
		var (
			target, owner    string
			needsOwn, hasOne bool
		)
		err := rows.Scan(&target, &needsOwn, &hasOne, &owner)
		step.done = step.done && hasOne
		if needsOwn {
			step.statements = append(step.statements,
				// Its owner could not add a partition otherwise.
				"GRANT EXECUTE ON FUNCTION "+function+" TO "+owner,
				fmt.Sprintf("CREATE OR REPLACE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s()",
					trigger, target, function),
				// So that it also sees what logical replication and restores write.
				"ALTER TABLE "+target+" ENABLE ALWAYS TRIGGER "+trigger)
		}
		return err
	})
	return step, err
}

func (p *postgres) grants() []string {
	return []string{
		"GRANT SELECT, INSERT, UPDATE, DELETE ON " + p.own("state") + ", " + p.own("changes") + " TO " + p.role,
		"GRANT SELECT, UPDATE ON SEQUENCE " + p.own("count") + ", " + p.own("ceiling") + ", " + p.own("skips") + " TO " + p.role,
	}
}

func (p *postgres) removal(ctx context.Context) (steps []installStep, _ error) {
	functions, err := queryTexts(ctx, p.pool, `SELECT format('%I.%I', nspname, proname) FROM pg_proc
		JOIN pg_namespace n ON n.oid = pronamespace WHERE nspname::text = $1 AND starts_with(proname, $2)`, p.schema, p.prefix)
	// Without its state, a capture counts as uninstalled, and no follower puts its triggers back.
	steps = append(steps, installStep{what: "its table of changes", statements: []string{
		"DROP TABLE IF EXISTS " + p.own("state"),
	}})
	for _, function := range functions {
		steps = append(steps, installStep{what: "a trigger", statements: []string{"DROP FUNCTION IF EXISTS " + function + " CASCADE"}})
	}
	return append(steps, installStep{what: "its table of changes", statements: []string{
		"DROP TABLE IF EXISTS " + p.own("changes"),
		"DROP SEQUENCE IF EXISTS " + p.own("count") + ", " + p.own("ceiling") + ", " + p.own("skips"),
	}}), err
}

func (p *postgres) carryOut(ctx context.Context, step installStep) error {
	const lockNotAvailable = "55P03"
	err := p.writing(ctx, func(conn *sql.Conn) error {
		return executeAll(ctx, conn, append([]string{"SET LOCAL lock_timeout = '250ms'"}, step.statements...))
	})
	if sqlconn.State(err) == lockNotAvailable {
		return errTableInUse
	}
	return err
}
