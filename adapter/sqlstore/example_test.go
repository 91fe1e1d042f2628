package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:") // For a file, see SQLiteDSN.
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlstore.Open(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	ship := mapping.Item{ID: "x-wing", Shapes: []string{"starship"}, Properties: []byte(`{"cost":1.10}`)}
	if err := store.Put(ctx, []mapping.Item{ship}); err != nil {
		log.Fatal(err)
	}
	if err := store.SubscribeShapes(ctx, "search", "starship"); err != nil {
		log.Fatal(err)
	}
	page, err := store.Channel("search").List(ctx, thread.PageRequest{Limit: 10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Items[0].ID, string(page.Items[0].Properties), db.Close())
	// Output: x-wing {"cost":1.10} <nil>
}
