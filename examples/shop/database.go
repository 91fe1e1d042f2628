package main

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
	_ "modernc.org/sqlite"             // Registers the driver "sqlite".
)

// schema suits both databases, and seeds a shop that is empty.
const schema = `
CREATE TABLE IF NOT EXISTS shop_categories (id bigint PRIMARY KEY, name text NOT NULL);
CREATE TABLE IF NOT EXISTS shop_products (
	id bigint PRIMARY KEY, title text NOT NULL, cents bigint NOT NULL, category_id bigint NOT NULL REFERENCES shop_categories);
CREATE INDEX IF NOT EXISTS shop_products_by_category ON shop_products (category_id);

INSERT INTO shop_categories VALUES (1, 'Kitchen'), (2, 'Garden') ON CONFLICT DO NOTHING;
INSERT INTO shop_products SELECT * FROM (VALUES
	(1, 'Steel kettle', 3900, 1), (2, 'Cast iron pan', 4500, 1), (3, 'Bread knife', 2400, 1),
	(4, 'Steel spade', 3200, 2), (5, 'Watering can', 1500, 2)) AS seed
WHERE NOT EXISTS (SELECT * FROM shop_products) ON CONFLICT DO NOTHING`

func openDatabase(ctx context.Context, name string) (*sql.DB, error) {
	driver, dsn := "pgx", name
	if !strings.HasPrefix(name, "postgres://") && !strings.HasPrefix(name, "postgresql://") {
		// The follower writes too, so a request waits its turn.
		driver, dsn = "sqlite", name+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// product is what a client may set.
type product struct {
	Title    string `json:"title"`
	Cents    int64  `json:"cents"`
	Category int64  `json:"category"`
}

var errNoCategory = errors.New("there is no such category")

// saveProduct is plain SQL, and knows nothing of the index.
func saveProduct(ctx context.Context, db *sql.DB, id int64, p product) error {
	err := db.QueryRowContext(ctx, `INSERT INTO shop_products SELECT $1, $2, $3, id FROM shop_categories WHERE id = $4
		ON CONFLICT (id) DO UPDATE SET title = excluded.title, cents = excluded.cents, category_id = excluded.category_id
		RETURNING id`, id, p.Title, p.Cents, p.Category).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return errNoCategory
	}
	return err
}
