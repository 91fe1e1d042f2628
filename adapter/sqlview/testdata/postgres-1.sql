CREATE SEQUENCE IF NOT EXISTS "public".esthread_things_7e1ddfc8_count;
CREATE SEQUENCE IF NOT EXISTS "public".esthread_things_7e1ddfc8_ceiling;
CREATE SEQUENCE IF NOT EXISTS "public".esthread_things_7e1ddfc8_skips;
SELECT setval('"public".esthread_things_7e1ddfc8_ceiling', coalesce(pg_sequence_last_value('"public".esthread_things_7e1ddfc8_count'), 0) + 1000000);
CREATE TABLE IF NOT EXISTS "public".esthread_things_7e1ddfc8_state (name text PRIMARY KEY, mark text, number bigint);
INSERT INTO "public".esthread_things_7e1ddfc8_state VALUES ('version', NULL, 1) ON CONFLICT DO NOTHING;
CREATE TABLE IF NOT EXISTS "public".esthread_things_7e1ddfc8_changes (xid bigint, number bigint, watch text NOT NULL, value text, old_row text, noted timestamptz NOT NULL, PRIMARY KEY (xid, number));

CREATE OR REPLACE FUNCTION "public".esthread_things_7e1ddfc8_6339f44e() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $body_b6fbb522$
DECLARE
	old_value text; new_value text; old_row text; unreadable boolean := false;
BEGIN
	-- For the types 2dba2454.
	IF to_regclass('"public".esthread_things_7e1ddfc8_changes') IS NULL THEN RETURN NULL; END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN old_value := OLD."id"::text; old_row := NULL; END IF;
		IF TG_OP <> 'DELETE' THEN new_value := NEW."id"::text; END IF;
	EXCEPTION WHEN OTHERS THEN
		unreadable := true;
	END;
	IF unreadable OR pg_sequence_last_value('"public".esthread_things_7e1ddfc8_count') > pg_sequence_last_value('"public".esthread_things_7e1ddfc8_ceiling') THEN
		PERFORM pg_try_advisory_xact_lock_shared(808618626, 1);
		PERFORM nextval('"public".esthread_things_7e1ddfc8_skips');
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO "public".esthread_things_7e1ddfc8_changes VALUES (txid_current(), nextval('"public".esthread_things_7e1ddfc8_count'), '6339f44e', old_value, old_row, clock_timestamp());
	END IF;
	IF TG_OP = 'INSERT' OR TG_OP = 'UPDATE' AND new_value IS DISTINCT FROM old_value THEN
		INSERT INTO "public".esthread_things_7e1ddfc8_changes VALUES (txid_current(), nextval('"public".esthread_things_7e1ddfc8_count'), '6339f44e', new_value, NULL, clock_timestamp());
	END IF;
	RETURN NULL;
END
$body_b6fbb522$;
REVOKE ALL ON FUNCTION "public".esthread_things_7e1ddfc8_6339f44e FROM PUBLIC;
GRANT EXECUTE ON FUNCTION "public".esthread_things_7e1ddfc8_6339f44e TO postgres;
CREATE OR REPLACE TRIGGER esthread_things_7e1ddfc8_6339f44e AFTER INSERT OR UPDATE OR DELETE ON public.t FOR EACH ROW EXECUTE FUNCTION "public".esthread_things_7e1ddfc8_6339f44e();
ALTER TABLE public.t ENABLE ALWAYS TRIGGER esthread_things_7e1ddfc8_6339f44e;

