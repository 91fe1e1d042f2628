package control_test

import (
	"context"
	"fmt"
	"log"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/control"
	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

// newClient stands for a host's client, here in front of a server in memory where a channel has made one copy.
func newClient() *memserver.Server {
	ctx, server, store := context.Background(), memserver.New(false), threadtest.NewStore()
	ship := mapping.Item{ID: "x-wing", Shapes: []string{"starship"}, Properties: []byte(`{}`)}
	ship.Owner = "fleet"
	if err := store.Put(ctx, []mapping.Item{ship}); err != nil {
		log.Fatal(err)
	}
	channel, err := adapter.New(adapter.Config{Name: "fleet", Transport: server, Thread: store.Channel("fleet"), Ledger: threadtest.NewLedger()})
	if err == nil {
		_, err = channel.Refresh(ctx, adapter.RefreshOptions{})
	}
	if err != nil {
		log.Fatal(err)
	}
	return server
}

// Which of a search's hits are copies, and of what?
func ExampleIndex_Get() {
	index, err := control.NewIndex(control.Config{Transport: newClient()})
	if err != nil {
		log.Fatal(err)
	}
	hits := []mapping.Locator{{Index: "starship", ID: "x-wing"}, {Index: "starship", ID: "12"}}
	records, err := index.Get(context.Background(), hits)
	if err != nil {
		log.Fatal(err)
	}
	for i, record := range records {
		switch {
		case record.Err != nil:
			log.Print(record.Err)
		case record.Found:
			fmt.Println(hits[i].ID, "is a copy that the channel", record.Entry.Channel, "wrote")
		default:
			fmt.Println(hits[i].ID, "is no copy")
		}
	}
	// Output:
	// x-wing is a copy that the channel fleet wrote
	// 12 is no copy
}
