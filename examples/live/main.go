// Live keeps the index "products" in step with a table of shop.db, until Ctrl-C.
package main

import (
	"context"
	"database/sql"
	"log"
	"os"
	"os/signal"

	_ "modernc.org/sqlite" // Or a PostgreSQL driver.

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/mapping"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db := must(sql.Open("sqlite", must(sqlstore.SQLiteDSN("shop.db"))))
	must(db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS products (id INTEGER PRIMARY KEY, title TEXT)"))

	products := must(sqlview.Open(ctx, db, sqlview.Config{
		Name: "products", Query: "SELECT id, title FROM products", ID: "id",
		Watch: []sqlview.Watch{{Table: "products", Column: "id"}},
	}))
	channel := must(adapter.New(adapter.Config{
		Name:      "shop",
		Transport: must(connect.New(connect.Config{URL: os.Getenv("ELASTICSEARCH_URL")})),
		Mirror:    products,
		Ledger:    must(sqlstore.OpenLedger(ctx, db)),
		Indices:   mapping.Indices{{Index: "products"}},
		Declared: map[string]adapter.Declaration{
			"products": {Mappings: []byte(`{"properties": {"title": {"type": "text"}}}`)},
		},
	}))
	if err := channel.Follow(ctx, adapter.FollowOptions{}); err != nil {
		log.Print(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
