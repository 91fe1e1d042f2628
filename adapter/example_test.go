package adapter_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/verify"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// newClient stands for a host's client, here in front of a server in memory that has one ship.
func newClient() *memserver.Server {
	server := memserver.New(false)
	indexShip(server, `{"crew":1}`)
	return server
}

func indexShip(server *memserver.Server, source string) {
	documents, err := sink.NewClient(sink.Config{Transport: server})
	check(err)
	check(documents.Write(context.Background(), sink.Item{Index: "ships", ID: "12", Body: []byte(source)})[0].Err)
}

// editedOnBothSides gives a channel whose ship got another crew on each side after it was published.
func editedOnBothSides() *adapter.Channel {
	ctx, client, store := context.Background(), newClient(), threadtest.NewStore()
	channel, err := adapter.New(adapter.Config{
		Name: "fleet", Transport: client, Thread: store.Channel("fleet"), Ledger: threadtest.NewLedger(),
		Indices: mapping.Indices{{Index: "ships", Shape: "starship"}},
	})
	check(err)
	_, err = channel.Publish(ctx, adapter.PublishOptions{})
	check(err)
	indexShip(client, `{"crew":2}`)
	ship, err := store.Get(ctx, "es:fleet:ships:12")
	check(err)
	ship.Properties = []byte(`{"crew":3}`)
	check(store.Put(ctx, []mapping.Item{ship}))
	return channel
}

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:") // For a file, see sqlstore.SQLiteDSN.
	check(err)
	defer db.Close()
	store, err := sqlstore.Open(ctx, db)
	check(err)
	ledger, err := sqlstore.OpenLedger(ctx, db)
	check(err)

	channel, err := adapter.New(adapter.Config{
		Name:      "fleet",
		Transport: newClient(), // Your own client, or one from package connect.
		Thread:    store.Channel("fleet"),
		Ledger:    ledger,
		Indices:   mapping.Indices{{Index: "ships", Shape: "starship"}},
	})
	check(err)

	report, err := channel.Publish(ctx, adapter.PublishOptions{})
	check(err)
	fmt.Println("items created:", report.Created)

	ship, err := store.Get(ctx, mapping.PublishedID("fleet", mapping.Locator{Index: "ships", ID: "12"}))
	check(err)
	ship.Properties = []byte(`{"crew":2}`)
	check(store.Put(ctx, []mapping.Item{ship}))

	report, err = channel.Refresh(ctx, adapter.RefreshOptions{Soft: true})
	check(err)
	fmt.Println("documents updated:", report.Updated)
	// Output:
	// items created: 1
	// documents updated: 1
}

func ExampleChannel_Verify() {
	channel := editedOnBothSides()
	report, err := channel.Verify(context.Background(), adapter.VerifyOptions{})
	check(err) // Differences are no error.
	if report.HasDifferences() {
		fmt.Println("items that differ from their documents:", report.Different)
	}
	// Output: items that differ from their documents: 1
}

func ExampleChannel_Conflicts() {
	ctx, channel := context.Background(), editedOnBothSides()
	_, err := channel.Refresh(ctx, adapter.RefreshOptions{})
	check(err)
	for conflict, err := range channel.Conflicts(ctx) {
		check(err)
		fmt.Printf("%s of %s: %s lost to %s\n", conflict.Property, conflict.ItemID, conflict.Lost, conflict.Kept)
		check(channel.ClearConflicts(ctx, conflict.ID))
	}
	// Output: crew of es:fleet:ships:12: 2 lost to 3
}

func ExampleChannel_Resolve() {
	ctx, channel := context.Background(), editedOnBothSides()
	_, err := channel.Publish(ctx, adapter.PublishOptions{}) // The document wins.
	check(err)
	_, err = channel.Resolve(ctx, adapter.ResolveOptions{Keep: verify.Thread, Options: adapter.Options{Only: adapter.Items("es:fleet:ships:12")}})
	check(err)
	report, err := channel.Verify(ctx, adapter.VerifyOptions{})
	check(err)
	fmt.Println(report.InSync, "in sync")
	// Output: 1 in sync
}

// A table is kept in an index whose mapping is declared. Every replica of a service can run this.
func ExampleChannel_Follow() {
	ctx := context.Background()
	db, err := sql.Open("pgx", "postgres://shop@localhost/shop")
	check(err)
	products, err := sqlview.Open(ctx, db, sqlview.Config{
		Name: "products", Query: "SELECT id, title FROM products", ID: "id", Watch: []sqlview.Watch{{Table: "products", Column: "id"}},
	})
	check(err)
	ledger, err := sqlstore.OpenLedger(ctx, db)
	check(err)
	channel, err := adapter.New(adapter.Config{
		Name: "shop", Transport: newClient(), Mirror: products, Ledger: ledger, Indices: mapping.Indices{{Index: "products"}},
		Declared: map[string]adapter.Declaration{"products": {Mappings: []byte(`{"properties":{"title":{"type":"text"}}}`)}},
	})
	check(err)
	_, err = channel.Rebuild(ctx, adapter.RebuildOptions{}) // It does nothing unless the declaration is new.
	check(err)
	check(channel.Follow(ctx, adapter.FollowOptions{}))
}

func ExampleCopy() {
	ctx := context.Background()
	old, next := adapter.Endpoint{Transport: newClient(), Index: "ships"}, adapter.Endpoint{Index: "ships-v2"}
	_, err := adapter.Copy(ctx, old, next, adapter.CopyOptions{Ledger: threadtest.NewLedger()}) // One that lasts lets a copy resume.
	check(err)
	found, err := adapter.Diff(ctx, old, next, adapter.DiffOptions{})
	check(err)
	fmt.Println(found.InSync, found.HasDifferences())
}
