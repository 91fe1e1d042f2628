package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

const shopTables = `
	CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT);
	CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT, category_id INTEGER REFERENCES categories);
	INSERT INTO categories VALUES (1, 'Kitchen')`

func openMirror(ctx context.Context, server esapi.Transport, index string, db *sql.DB) (*adapter.Channel, error) {
	if _, err := db.ExecContext(ctx, shopTables); err != nil {
		return nil, err
	}
	products, err := sqlview.Open(ctx, db, sqlview.Config{
		Name: "products", ID: "id",
		Query: "SELECT p.id, p.title, c.name AS category FROM products p JOIN categories c ON c.id = p.category_id",
		Watch: []sqlview.Watch{
			{Table: "products", Column: "id"},
			{Table: "categories", Column: "id", Via: "SELECT category_id, id FROM products"},
		},
	})
	if err != nil {
		return nil, err
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return nil, err
	}
	return adapter.New(adapter.Config{
		Name: "shop", Transport: server, Mirror: products, Ledger: ledger, Indices: mapping.Indices{{Index: index, Shape: "products"}},
	})
}

// mirror changes rows with plain SQL, and shows the index after each change.
func mirror(ctx context.Context, out io.Writer, server esapi.Transport, index string, db *sql.DB) (err error) {
	channel, err := openMirror(ctx, server, index, db)
	if err != nil {
		return err
	}
	following, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- channel.Follow(following, adapter.FollowOptions{}) }()
	defer func() { stop(); err = errors.Join(err, <-ended) }()

	_, _ = fmt.Fprintln(out, "\nA live mirror: the index follows two joined tables")
	for _, statement := range []string{
		"INSERT INTO products VALUES (1, 'Kettle', 1), (2, 'Teapot', 1)",
		"UPDATE categories SET name = 'Tea things'",
		"DELETE FROM products WHERE id = 1",
	} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
		if err := channel.Wait(ctx, adapter.WaitOptions{}); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "  %s\n", statement)
		request := source.Request{Indices: []string{index}, Body: []byte(`{"sort":["id"]}`)}
		for product, err := range source.Documents[struct{ Title, Category string }](ctx, server, request) {
			if err != nil {
				return err
			}
			_, _ = fmt.Fprintf(out, "    document %s: %s, in %s\n", product.ID, product.Value.Title, product.Value.Category)
		}
	}
	return nil
}
