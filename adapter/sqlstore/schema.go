package sqlstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// part is a set of tables with a version of its own: the number of its migrations. A migration that
// has been released never changes.
type part struct {
	name       string
	migrations []string
}

// An item or a link has one row, which stays as a tombstone when it is removed. Its seq is its place
// in the feed, and moves to the end with every change. See change.go for the writers.
var threadPart = part{name: "thread", migrations: []string{`
CREATE TABLE esthread_items (
	seq SEQUENCE, id TEXT NOT NULL UNIQUE, removed BIGINT NOT NULL, version TEXT NOT NULL,
	owner TEXT NOT NULL, shapes TEXT NOT NULL, name TEXT NOT NULL,
	locator_index TEXT NOT NULL, locator_id TEXT NOT NULL, properties TEXT NOT NULL);
CREATE TABLE esthread_links (
	seq SEQUENCE, link_key TEXT NOT NULL UNIQUE, removed BIGINT NOT NULL,
	source TEXT NOT NULL, name TEXT NOT NULL, target TEXT NOT NULL);
CREATE INDEX esthread_links_source ON esthread_links (source);
CREATE INDEX esthread_links_target ON esthread_links (target);
CREATE TABLE esthread_item_subscriptions (channel TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (channel, id));
CREATE TABLE esthread_shape_subscriptions (channel TEXT NOT NULL, shape TEXT NOT NULL, PRIMARY KEY (channel, shape));
CREATE TABLE esthread_writers (seq SEQUENCE, token TEXT NOT NULL UNIQUE);
CREATE TABLE esthread_origins (seq SEQUENCE, reach BIGINT NOT NULL, origin TEXT NOT NULL)`,
}}

var ledgerPart = part{name: "ledger", migrations: []string{`
CREATE TABLE esthread_ledger (key TEXT NOT NULL PRIMARY KEY, value BLOB NOT NULL)`,
}}

const createSchemaTable = "CREATE TABLE IF NOT EXISTS esthread_schema (part TEXT NOT NULL PRIMARY KEY, version BIGINT NOT NULL)"

var schemaTable = table{name: "esthread_schema", columns: []string{"part", "version"}}

func (p part) storedVersion(s *session) (version int, err error) {
	if err := s.queryRow("SELECT version FROM esthread_schema WHERE part = ?", []any{p.name}, &version); err != nil {
		return 0, err
	}
	if version > len(p.migrations) {
		return 0, fmt.Errorf("%w: the %s's SQL schema has version %d, and this release knows up to %d",
			eserr.ErrNewerFormat, p.name, version, len(p.migrations))
	}
	return version, nil
}

// migrate writes only if it must, so that opening neither waits for a writer nor needs the right to write.
func (d *database) migrate(ctx context.Context) error {
	var tables, version int
	err := d.read(ctx, func(s *session) (err error) {
		statement, args := d.dialect.tableCount()
		if err = s.queryRow(statement, args, &tables); err == nil && tables > 0 {
			version, err = d.part.storedVersion(s)
		}
		return err
	})
	if err != nil || version == len(d.part.migrations) {
		return err
	}
	err = d.exclusively(ctx, "schema", func(tx *session) error { return tx.run(d.dialect.columnTypes(createSchemaTable)) })
	if err != nil {
		return err
	}
	return d.write(ctx, func(tx *session) error {
		// Another process may have migrated while this one waited.
		version, err := d.part.storedVersion(tx)
		if err != nil {
			return err
		}
		for _, migration := range d.part.migrations[version:] {
			for statement := range strings.SplitSeq(d.dialect.columnTypes(migration), ";") {
				if err := tx.run(statement); err != nil {
					return err
				}
			}
		}
		return tx.insert(schemaTable, []any{d.part.name, int64(len(d.part.migrations))})
	})
}
