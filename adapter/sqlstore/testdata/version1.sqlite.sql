-- A SQLite database as version 1 of the schemas wrote it. Every later release must read it.
BEGIN TRANSACTION;
CREATE TABLE esthread_item_subscriptions (channel TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (channel, id));
INSERT INTO "esthread_item_subscriptions" VALUES('search','pilot');
CREATE TABLE esthread_items (
	seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, removed BIGINT NOT NULL, version TEXT NOT NULL,
	owner TEXT NOT NULL, shapes TEXT NOT NULL, name TEXT NOT NULL,
	locator_index TEXT NOT NULL, locator_id TEXT NOT NULL, properties TEXT NOT NULL);
INSERT INTO "esthread_items" VALUES(7,'gone',1,'','','','','','','');
INSERT INTO "esthread_items" VALUES(9,'ship',0,'R6UTWQ5OO6BXE3','fleet',',starship,a%2Cb,','X-wing','ships','12','{"z":9007199254740993,"a":[1.10,1e400,"\u0000\ud800<",null]}');
INSERT INTO "esthread_items" VALUES(10,'pilot',0,'R6UTWQ5OO6BXE2','crew',',person,','<Wedge> & é','','','{}');
CREATE TABLE esthread_ledger (key TEXT NOT NULL PRIMARY KEY, value BLOB NOT NULL);
INSERT INTO "esthread_ledger" VALUES('key',X'00FF');
CREATE TABLE esthread_links (
	seq INTEGER PRIMARY KEY, link_key TEXT NOT NULL UNIQUE, removed BIGINT NOT NULL,
	source TEXT NOT NULL, name TEXT NOT NULL, target TEXT NOT NULL);
INSERT INTO "esthread_links" VALUES(8,'d8dd1b410f305b5ad474d279fb555cd6',1,'gone','Flies','ship');
INSERT INTO "esthread_links" VALUES(11,'ec9c453c7f686434104b994bfd289387',0,'pilot','Flies','ship');
CREATE TABLE esthread_origins (seq INTEGER PRIMARY KEY, reach BIGINT NOT NULL, origin TEXT NOT NULL);
CREATE TABLE esthread_schema (part TEXT NOT NULL PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO "esthread_schema" VALUES('thread',1);
INSERT INTO "esthread_schema" VALUES('ledger',1);
CREATE TABLE esthread_shape_subscriptions (channel TEXT NOT NULL, shape TEXT NOT NULL, PRIMARY KEY (channel, shape));
INSERT INTO "esthread_shape_subscriptions" VALUES('crew',',a%2Cb,');
CREATE TABLE esthread_writers (seq INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE);
INSERT INTO "esthread_writers" VALUES(6,'R6UTWQ5OO6BXE');
INSERT INTO "esthread_writers" VALUES(8,'KVSRPNC6EVCQJ');
INSERT INTO "esthread_writers" VALUES(9,'WY6RZOZBMLF3D');
INSERT INTO "esthread_writers" VALUES(11,'LLLQYERHWFJQT');
CREATE INDEX esthread_links_source ON esthread_links (source);
CREATE INDEX esthread_links_target ON esthread_links (target);
COMMIT;
