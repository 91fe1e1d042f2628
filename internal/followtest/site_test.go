//go:build unix

package followtest

import (
	"context"
	"database/sql"
	"log/slog"
	"os"
	"time"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/mapping"
)

const lease = time.Second

// site is where the shop and its index are. It is plain data, to be handed to another process.
type site struct {
	Driver, DSN string
	Index       string
	// Routed makes a document move when its product's category changes.
	Routed bool
}

func (s site) onPostgres() bool { return s.Driver == "pgx" }

// pick gives the form that suits the database.
func (s site) pick(postgres, sqlite string) string {
	if s.onPostgres() {
		return postgres
	}
	return sqlite
}

// view takes every column of a product, so that a migration changes the documents.
func (s site) view() sqlview.Config {
	config := sqlview.Config{
		Name: "products", ID: "id",
		Query: `SELECT p.*, c.name AS category,
			(SELECT ` + s.pick("json_agg(json_build_object", "json_group_array(json_object") + `('sku', v.sku, 'stock', v.stock) ORDER BY v.id)
				FROM variants v WHERE v.product_id = p.id HAVING count(*) > 0) AS variants,
			(SELECT ` + s.pick("array_agg", "json_group_array") + `(t.name ORDER BY t.id)
				FROM product_tags pt JOIN tags t ON t.id = pt.tag_id WHERE pt.product_id = p.id HAVING count(*) > 0) AS tags
			FROM products p JOIN categories c ON c.id = p.category_id WHERE p.hidden = 0`,
		Watch: []sqlview.Watch{
			{Table: "products", Column: "id"},
			{Table: "variants", Column: "product_id"},
			{Table: "product_tags", Column: "product_id"},
			{Table: "categories", Column: "id", Via: "SELECT category_id, id FROM products"},
			{Table: "tags", Column: "id", Via: "SELECT tag_id, product_id FROM product_tags"},
		},
	}
	if s.Routed {
		config.Routing = "category_id"
	}
	return config
}

// config lacks only the transport.
func (s site) config(ctx context.Context, db *sql.DB) (adapter.Config, error) {
	view, err := sqlview.Open(ctx, db, s.view())
	if err != nil {
		return adapter.Config{}, err
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	return adapter.Config{
		Name: "shop", Mirror: watchedView{view}, Ledger: ledger,
		Indices: mapping.Indices{{Index: s.Index, Shape: "products"}},
		Declared: map[string]adapter.Declaration{s.Index: {
			// Only a wait makes anything searchable.
			Settings: []byte(`{"number_of_shards":2,"number_of_replicas":0,"refresh_interval":-1}`),
			Mappings: []byte(`{"dynamic":false}`),
		}},
		Lease: lease, RetryDelay: 20 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)).With("process", os.Getpid()),
	}, err
}
