package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/storerule"
)

var ledgerTable = table{name: "esthread_ledger", columns: []string{"key", "value"}}

// Ledger is a [thread.Ledger] in a SQL database. Any number of channels can share it.
type Ledger struct{ db *database }

// OpenLedger returns the ledger in a database, making or migrating its tables as [Open] does.
func OpenLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	opened, err := openDatabase(ctx, db, ledgerPart)
	if err != nil {
		return nil, err
	}
	return &Ledger{db: opened}, nil
}

// Load implements [thread.Ledger].
func (l *Ledger) Load(ctx context.Context, keys []string) ([][]byte, error) {
	var stored map[string][]byte
	err := l.db.read(ctx, func(s *session) (err error) {
		stored, err = loadValues(s, keys)
		return err
	})
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = stored[key]
	}
	return values, nil
}

func loadValues(s *session, keys []string) (map[string][]byte, error) {
	stored := map[string][]byte{}
	err := s.queryKeys("SELECT key, value FROM esthread_ledger WHERE key", nil, keys, func(rows *sql.Rows) error {
		var entry thread.Entry
		err := rows.Scan(&entry.Key, &entry.Value)
		stored[entry.Key] = entry.Value
		return err
	})
	return stored, err
}

// Scan implements [thread.Ledger].
func (l *Ledger) Scan(ctx context.Context, keys thread.Range) (entries []thread.Entry, err error) {
	if err := storerule.CheckLimit(keys.Limit); err != nil {
		return nil, err
	}
	err = l.db.read(ctx, func(s *session) error {
		entries = nil
		return s.query("SELECT key, value FROM esthread_ledger WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
			[]any{keys.After, keys.Before, int64(keys.Limit)}, func(rows *sql.Rows) error {
				var entry thread.Entry
				err := rows.Scan(&entry.Key, &entry.Value)
				entries = append(entries, entry)
				return err
			})
	})
	return entries, err
}

// CompareAndSwap implements [thread.Ledger]. Calls take turns, so a condition holds until the commit
// even where it is on an absent key, which has no row to lock.
func (l *Ledger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	if err := storerule.CheckSwaps(swaps); err != nil {
		return false, err
	}
	// In the order of their keys, new rows fill the index page by page.
	swaps = slices.SortedFunc(slices.Values(swaps), func(a, b thread.Swap) int { return strings.Compare(a.Key, b.Key) })
	var (
		checked           []thread.Swap
		removed           []string
		created, replaced []any
	)
	for _, swap := range swaps {
		switch {
		case swap.Old == nil && swap.New != nil:
			created = append(created, swap.Key, swap.New)
			continue
		case bytes.Equal(swap.Old, swap.New):
		case swap.New == nil:
			removed = append(removed, swap.Key)
		default:
			replaced = append(replaced, swap.Key, swap.New)
		}
		checked = append(checked, swap)
	}
	err := l.db.write(ctx, func(tx *session) error {
		stored, err := loadValues(tx, mapped(checked, func(swap thread.Swap) string { return swap.Key }))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(checked, func(swap thread.Swap) bool { return !bytes.Equal(stored[swap.Key], swap.Old) }) {
			return errTaken
		}
		if err := tx.insertNew(ledgerTable, created); err != nil {
			return err
		}
		if err := tx.insert(ledgerTable, replaced); err != nil {
			return err
		}
		return tx.runKeys("DELETE FROM esthread_ledger WHERE key", nil, removed)
	})
	if errors.Is(err, errTaken) {
		return false, nil
	}
	return err == nil, err
}

// LedgerSQL gives the statements that make the ledger's tables in such a database, for a migration tool.
// After them the pool's role needs no further right. Running them twice is harmless.
func LedgerSQL(ctx context.Context, db *sql.DB) (string, error) {
	d := newDatabase(db, ledgerPart)
	if err := d.recognize(ctx); err != nil {
		return "", err
	}
	tables := strings.ReplaceAll(strings.Join(ledgerPart.migrations, ";"), "CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
	script := fmt.Sprintf("%s;\nINSERT INTO esthread_schema VALUES ('%s', %d) ON CONFLICT DO NOTHING;\n",
		d.dialect.columnTypes(createSchemaTable+";"+tables), ledgerPart.name, len(ledgerPart.migrations))
	if _, hasRoles := d.dialect.(postgres); !hasRoles {
		return script, nil
	}
	var role string
	err := db.QueryRowContext(ctx, "SELECT quote_ident(current_user)").Scan(&role)
	return script + "GRANT SELECT, INSERT, UPDATE, DELETE ON esthread_schema, esthread_ledger TO " + role + ";\n", sqlconn.Explain(err)
}
