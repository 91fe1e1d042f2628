-- A PostgreSQL database as version 1 of the schemas wrote it. Every later release must read it.
BEGIN TRANSACTION;
CREATE TABLE esthread_item_subscriptions (channel BYTEA NOT NULL, id BYTEA NOT NULL, PRIMARY KEY (channel, id));
INSERT INTO "esthread_item_subscriptions" VALUES('search','pilot');
CREATE TABLE esthread_items (
	seq BIGINT PRIMARY KEY, id BYTEA NOT NULL UNIQUE, removed BIGINT NOT NULL, version BYTEA NOT NULL,
	owner BYTEA NOT NULL, shapes BYTEA NOT NULL, name BYTEA NOT NULL,
	locator_index BYTEA NOT NULL, locator_id BYTEA NOT NULL, properties BYTEA NOT NULL);
INSERT INTO "esthread_items" VALUES(7,'gone',1,'','','','','','','');
INSERT INTO "esthread_items" VALUES(9,'ship',0,'R6UTWQ5OO6BXE3','fleet',',starship,a%2Cb,','X-wing','ships','12','{"z":9007199254740993,"a":[1.10,1e400,"\\u0000\\ud800<",null]}');
INSERT INTO "esthread_items" VALUES(10,'pilot',0,'R6UTWQ5OO6BXE2','crew',',person,','<Wedge> & é','','','{}');
CREATE TABLE esthread_ledger (key BYTEA NOT NULL PRIMARY KEY, value BYTEA NOT NULL);
INSERT INTO "esthread_ledger" VALUES('key','\x00ff');
CREATE TABLE esthread_links (
	seq BIGINT PRIMARY KEY, link_key BYTEA NOT NULL UNIQUE, removed BIGINT NOT NULL,
	source BYTEA NOT NULL, name BYTEA NOT NULL, target BYTEA NOT NULL);
INSERT INTO "esthread_links" VALUES(8,'d8dd1b410f305b5ad474d279fb555cd6',1,'gone','Flies','ship');
INSERT INTO "esthread_links" VALUES(11,'ec9c453c7f686434104b994bfd289387',0,'pilot','Flies','ship');
CREATE TABLE esthread_origins (seq BIGINT PRIMARY KEY, reach BIGINT NOT NULL, origin BYTEA NOT NULL);
CREATE TABLE esthread_schema (part BYTEA NOT NULL PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO "esthread_schema" VALUES('thread',1);
INSERT INTO "esthread_schema" VALUES('ledger',1);
CREATE TABLE esthread_shape_subscriptions (channel BYTEA NOT NULL, shape BYTEA NOT NULL, PRIMARY KEY (channel, shape));
INSERT INTO "esthread_shape_subscriptions" VALUES('crew',',a%2Cb,');
CREATE TABLE esthread_writers (seq BIGINT PRIMARY KEY, token BYTEA NOT NULL UNIQUE);
INSERT INTO "esthread_writers" VALUES(6,'R6UTWQ5OO6BXE');
INSERT INTO "esthread_writers" VALUES(8,'KVSRPNC6EVCQJ');
INSERT INTO "esthread_writers" VALUES(9,'WY6RZOZBMLF3D');
INSERT INTO "esthread_writers" VALUES(11,'LLLQYERHWFJQT');
CREATE INDEX esthread_links_source ON esthread_links (source);
CREATE INDEX esthread_links_target ON esthread_links (target);
COMMIT;
