// Host is a user's program, built outside the checkout. Its arguments are a server's URL and an index.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, url, index := context.Background(), os.Args[1], os.Args[2]
	db := must(sql.Open("sqlite", must(sqlstore.SQLiteDSN("thread.db"))))
	store := must(sqlstore.Open(ctx, db))
	channel := must(adapter.New(adapter.Config{
		Name:      "fleet",
		Transport: must(connect.New(connect.Config{URL: url})),
		Thread:    store.Channel("fleet"),
		Ledger:    must(sqlstore.OpenLedger(ctx, db)),
		Indices:   mapping.Indices{{Index: index, Shape: "starship"}},

		ControlIndex: index + "-control", RelationsIndex: index + "-relations",
	}))
	fmt.Println("published", must(channel.Publish(ctx, adapter.PublishOptions{})).Created)

	item := must(store.Get(ctx, mapping.PublishedID("fleet", mapping.Locator{Index: index, ID: "1"})))
	item.Properties = []byte(`{"crew":2}`)
	if err := store.Put(ctx, []mapping.Item{item}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("refreshed", must(channel.Refresh(ctx, adapter.RefreshOptions{})).Updated)
	fmt.Println("in sync", must(channel.Verify(ctx, adapter.VerifyOptions{})).InSync)
}
