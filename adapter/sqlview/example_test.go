package sqlview_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
)

func ExampleOpen() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT); INSERT INTO products VALUES (7, 'Kettle')"); err != nil {
		panic(err)
	}
	products, err := sqlview.Open(ctx, db, sqlview.Config{
		Name: "products", Query: "SELECT id, title FROM products", ID: "id",
		Watch: []sqlview.Watch{{Table: "products", Column: "id"}},
	})
	if err != nil {
		panic(err)
	}
	page, err := products.List(ctx, thread.PageRequest{Limit: 10})
	if err != nil {
		panic(err)
	}
	fmt.Println(page.Items[0].ID, string(page.Items[0].Properties))
	// Output: 7 {"id":7,"title":"Kettle"}
}
