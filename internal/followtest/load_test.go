//go:build unix

package followtest

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/sqlconn"
)

const writers = 4

// change is a statement with blanks: products {p} and {q}, a variant {v}, a category {c}, a tag {t}, any number {n}.
type change struct {
	weight    int
	statement string
}

// changes keep about three products in four, which is well clear of the delete guard.
var changes = []change{
	{12, "UPDATE products SET cents = {n} WHERE id = {p}"},
	{6, "UPDATE products SET category_id = {c} WHERE id = {p}"},
	{5, "UPDATE products SET hidden = CASE WHEN {n} % 8 = 0 THEN 1 ELSE 0 END WHERE id = {p}"},
	{3, "UPDATE products SET id = {q} WHERE id = {p} AND NOT EXISTS (SELECT * FROM products WHERE id = {q})"},
	{12, "INSERT INTO products (id, title, cents, category_id) VALUES ({p}, 'new {n}', 1, {c}) ON CONFLICT (id) DO UPDATE SET title = excluded.title"},
	{3, "DELETE FROM products WHERE id = {p}"},
	{8, "UPDATE variants SET stock = {n} WHERE id = {v}"},
	{8, "UPDATE variants SET product_id = {p} WHERE id = {v} AND EXISTS (SELECT * FROM products WHERE id = {p})"},
	{10, "INSERT INTO variants SELECT {v}, id, 'sku {n}', 1 FROM products WHERE id = {p} ON CONFLICT DO NOTHING"},
	{3, "DELETE FROM variants WHERE id = {v}"},
	{10, "INSERT INTO product_tags SELECT id, {t} FROM products WHERE id = {p} ON CONFLICT DO NOTHING"},
	{3, "DELETE FROM product_tags WHERE product_id = {p}"},
	{3, "UPDATE categories SET name = 'category {n}' WHERE id = {c}"},
	{1, "DELETE FROM categories WHERE id = {c} % 3 + 1"},
	{1, "INSERT INTO categories VALUES ({c} % 3 + 1, 'back {n}') ON CONFLICT DO NOTHING"},
	{4, "INSERT INTO tags VALUES ({t}, 'tag {n}') ON CONFLICT (id) DO UPDATE SET name = excluded.name"},
	{1, "DELETE FROM tags WHERE id = {t}"},
	// A rename beside a row that joins it, which a trigger could not have seen.
	{2, "UPDATE categories SET name = 'busy {n}' WHERE id = 4"},
	{2, "UPDATE products SET category_id = 4 WHERE id = {p}"},
	// Bulk statements. The first is more than five of the smallest batches.
	{1, "UPDATE products SET cents = cents + 1 WHERE id BETWEEN {p} AND {p} + 50"},
	{1, "UPDATE variants SET stock = stock + 1 WHERE id BETWEEN {v} AND {v} + 15"},
	{1, "DELETE FROM products WHERE id BETWEEN {p} AND {p} + 3"},
	{1, "INSERT INTO products (id, title, cents, category_id) SELECT n, 'bulk {n}', n, {c} FROM " + numbers("{p}", "{p} + 20") +
		fmt.Sprintf(" WHERE n <= %d ON CONFLICT DO NOTHING", products)},
}

func randomChange(random *rand.Rand) string {
	var deck []string
	for _, c := range changes {
		deck = append(deck, slices.Repeat([]string{c.statement}, c.weight)...)
	}
	upTo := func(most int) string { return fmt.Sprint(random.IntN(most) + 1) }
	return strings.NewReplacer(
		"{p}", upTo(products), "{q}", upTo(products), "{v}", upTo(variants), "{c}", upTo(categories), "{t}", upTo(tags), "{n}", upTo(1_000_000),
	).Replace(deck[random.IntN(len(deck))])
}

// startLoad is light on purpose: a second change to a product would hide the loss of the first.
func (w *world) startLoad() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var group sync.WaitGroup
	for range writers {
		random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
		group.Go(func() {
			for ctx.Err() == nil {
				w.write(random)
				select {
				case <-ctx.Done():
				case <-time.After(between(random, 0, 300*time.Millisecond)):
				}
			}
		})
	}
	return func() { cancel(); group.Wait() }
}

func (w *world) write(random *rand.Rand) {
	statements := make([]string, 1+random.IntN(3))
	for i := range statements {
		statements[i] = randomChange(random)
	}
	outcome, end := "transactions: committed", commit
	switch random.IntN(10) {
	case 0:
		outcome, end = "transactions: rolled back", (*sql.Tx).Rollback
	case 1:
		delay := between(random, 100*time.Millisecond, lease)
		if !w.onPostgres() {
			delay /= 5 // It holds up every other writer.
		}
		outcome, end = "transactions: committed late", commitAfter(delay)
	}
	err := w.transact(statements, end)
	if lostARace(err) {
		outcome, err = "transactions: lost to another", nil
	}
	assert.NoError(w.t, err, "a write failed: %q", statements)
	w.note("%s %q", outcome, statements)
	w.count(outcome)
}

// lostARace holds for a deadlock, and for a key that another transaction has just taken or removed.
func lostARace(err error) bool {
	return err != nil && slices.Contains([]string{"40P01", "23503", "23505"}, sqlconn.State(err))
}

// mustCommit tries again until it has won.
func (w *world) mustCommit(statements ...string) {
	err := w.transact(statements, commit)
	for lostARace(err) {
		err = w.transact(statements, commit)
	}
	require.NoError(w.t, err, statements)
	w.note("committed %q", statements)
}

func commit(tx *sql.Tx) error { return tx.Commit() }

func commitAfter(delay time.Duration) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		time.Sleep(delay)
		return tx.Commit()
	}
}

func (w *world) transact(statements []string, end func(*sql.Tx) error) error {
	ctx := w.t.Context()
	return sqlconn.WhileBusy(ctx, func() error {
		tx, err := w.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return end(tx)
	})
}
