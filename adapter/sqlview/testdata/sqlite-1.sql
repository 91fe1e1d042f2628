CREATE TABLE IF NOT EXISTS esthread_things_7e1ddfc8_state (name TEXT PRIMARY KEY, number INTEGER);
INSERT OR IGNORE INTO esthread_things_7e1ddfc8_state VALUES ('version', 1);
CREATE TABLE IF NOT EXISTS esthread_things_7e1ddfc8_changes (number INTEGER PRIMARY KEY, watch TEXT, value, old_row TEXT,
	token INTEGER DEFAULT (random()), noted REAL DEFAULT (julianday('now')));
INSERT INTO esthread_things_7e1ddfc8_changes (watch) SELECT '' WHERE NOT EXISTS (SELECT * FROM esthread_things_7e1ddfc8_changes);

DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_cap;
CREATE TRIGGER esthread_things_7e1ddfc8_cap AFTER INSERT ON esthread_things_7e1ddfc8_changes WHEN NEW.number % 64 = 0 BEGIN
	DELETE FROM esthread_things_7e1ddfc8_changes WHERE number < NEW.number - 1000000;
END;

DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_0ffb8590_insert;
CREATE TRIGGER esthread_things_7e1ddfc8_0ffb8590_insert AFTER INSERT ON "t" BEGIN
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', NEW."id", NULL;
END;
DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_0ffb8590_update;
CREATE TRIGGER esthread_things_7e1ddfc8_0ffb8590_update AFTER UPDATE ON "t" BEGIN
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', OLD."id", NULL;
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', NEW."id", NULL WHERE NEW."id" IS NOT OLD."id" COLLATE BINARY;
END;
DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_0ffb8590_delete;
CREATE TRIGGER esthread_things_7e1ddfc8_0ffb8590_delete AFTER DELETE ON "t" BEGIN
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', OLD."id", NULL;
END;
DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_0ffb8590_replace;
CREATE TRIGGER esthread_things_7e1ddfc8_0ffb8590_replace BEFORE INSERT ON "t" BEGIN
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', "t"."id", NULL FROM "t" WHERE "id" = NEW."id" COLLATE "BINARY";
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', "t"."id", NULL FROM "t" WHERE _rowid_ = NEW._rowid_;
END;
DROP TRIGGER IF EXISTS esthread_things_7e1ddfc8_0ffb8590_displace;
CREATE TRIGGER esthread_things_7e1ddfc8_0ffb8590_displace BEFORE UPDATE ON "t" BEGIN
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', "t"."id", NULL FROM "t" WHERE "id" = NEW."id" COLLATE "BINARY" AND "id" IS NOT OLD."id" COLLATE BINARY;
	INSERT INTO esthread_things_7e1ddfc8_changes (watch, value, old_row) SELECT '0ffb8590', "t"."id", NULL FROM "t" WHERE _rowid_ = NEW._rowid_ AND "id" IS NOT OLD."id" COLLATE BINARY;
END;

