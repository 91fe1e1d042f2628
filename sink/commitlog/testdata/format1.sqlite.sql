CREATE TABLE esthread_commit_log (
	seq         INTEGER PRIMARY KEY AUTOINCREMENT,
	format      INTEGER NOT NULL,
	id          TEXT NOT NULL,
	log         TEXT NOT NULL,
	entity      TEXT NOT NULL,
	state       TEXT NOT NULL,
	reason      TEXT NOT NULL,
	appended_ms INTEGER NOT NULL,
	marked_ms   INTEGER NOT NULL,
	body        BLOB
);
CREATE INDEX esthread_commit_log_by_entity ON esthread_commit_log (log, entity, seq);
INSERT INTO esthread_commit_log (format, id, log, entity, state, reason, appended_ms, marked_ms, body) VALUES
	(1, 'id-1', 'devices', 'a', 'waiting', '', 1, 2, x'7b7d'),
	(1, 'id-2', 'devices', 'b', 'parked', 'why', 3, 4, x'7b7d'),
	(1, 'id-3', 'devices', 'c', 'watched', '', 5, 6, NULL);
