package adapter_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	client, err := connect.New(connect.Config{URL: "localhost:9200"})
	check(err)
	dsn, err := sqlstore.SQLiteDSN("thread.db")
	check(err)
	db, err := sql.Open("sqlite", dsn)
	check(err)
	store, err := sqlstore.Open(ctx, db)
	check(err)
	ledger, err := sqlstore.OpenLedger(ctx, db)
	check(err)

	channel, err := adapter.New(adapter.Config{
		Name:      "fleet",
		Transport: client,
		Thread:    store.Channel("fleet"),
		Ledger:    ledger,
		Indices:   mapping.Indices{{Index: "ships", Shape: "starship"}},
	})
	check(err)

	report, err := channel.Publish(ctx, adapter.PublishOptions{})
	check(err)
	fmt.Println(report.Created, "items created")

	report, err = channel.Refresh(ctx, adapter.RefreshOptions{Soft: true})
	check(err)
	fmt.Println(report.Updated, "documents updated,", report.Conflicts, "conflicts")
}

var fleetChannel *adapter.Channel

func ExampleChannel_Verify() {
	findings := verify.NewJSONLog(os.Stdout)
	report, err := fleetChannel.Verify(context.Background(), adapter.VerifyOptions{Options: adapter.Options{Log: findings}})
	check(err)
	if report.HasDifferences() {
		fmt.Println(report.Different, "items differ from their documents")
	}
}

func ExampleChannel_Conflicts() {
	ctx := context.Background()
	for conflict, err := range fleetChannel.Conflicts(ctx) {
		check(err)
		fmt.Printf("%s of %s: %s lost to %s\n", conflict.Property, conflict.ItemID, conflict.Lost, conflict.Kept)
		check(fleetChannel.ClearConflicts(ctx, conflict.ID))
	}
}
