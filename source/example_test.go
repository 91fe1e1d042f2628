package source_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// transport stands for a host's client, here in front of 10,000 orders.
var transport esapi.Transport = newReplay()

func Example() {
	type order struct {
		Paid bool `json:"paid"`
	}
	orders, err := source.NewBuilder[order]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
		SearchRequestFn(func() source.Request { return source.Request{Indices: []string{"orders"}} }).
		MapToItemFn(func(hit source.Hit) (o order, err error) {
			err = json.Unmarshal(hit.Source, &o)
			return o, err
		}).
		EnableSlicing().
		Build()
	if err != nil {
		log.Fatal(err)
	}
	paid := 0
	for o, err := range orders.All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		if o.Paid {
			paid++
		}
	}
	fmt.Println(paid, "paid")
	// Output: 10000 paid
}

func ExampleDocuments() {
	type order struct{ Paid bool }
	paid := 0
	for document, err := range source.Documents[order](context.Background(), transport, source.Request{Indices: []string{"orders"}}) {
		if err != nil {
			log.Fatal(err)
		}
		if document.Value.Paid {
			paid++
		}
	}
	fmt.Println(paid, "paid")
	// Output: 10000 paid
}

// A job that is stored after each page lets another process carry on.
func ExampleReader_Pages() {
	type job struct {
		Partition source.Partition
		Cursor    source.Cursor
	}
	ctx, request := context.Background(), source.Request{Indices: []string{"orders"}}
	reader, err := source.NewReader(source.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	partitions, err := reader.Partitions(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	j := job{Partition: partitions[0]}
	for page, err := range reader.Pages(ctx, request, j.Partition, j.Cursor) {
		if err != nil {
			log.Fatal(err)
		}
		j.Cursor = page.Cursor // Store j, as JSON, together with what became of page.Hits.
	}
	fmt.Println(j.Partition, "done:", j.Cursor.Done())
	// Output: shard 0 of "orders" done: true
}

// newShop stands for a host's client, here in front of a server in memory, and gives a way to place an order.
func newShop() (client esapi.Transport, order func(id string)) {
	server := memserver.New(false)
	documents, err := sink.NewClient(sink.Config{Transport: server})
	if err != nil {
		log.Fatal(err)
	}
	return server, func(id string) {
		if err := documents.Write(context.Background(), sink.Item{Index: "orders", ID: id, Body: []byte(`{}`)})[0].Err; err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleReader_Changes() {
	ctx := context.Background()
	client, order := newShop()
	reader, err := source.NewReader(source.Config{Transport: client})
	if err != nil {
		log.Fatal(err)
	}
	var since source.Checkpoint // The zero value reads everything.
	for _, id := range []string{"first", "second"} {
		order(id)
		until, err := reader.Checkpoint(ctx, "orders")
		if err != nil {
			log.Fatal(err)
		}
		changes, err := reader.Changes(ctx, since, until)
		if err != nil {
			log.Fatal(err)
		}
		if changes.FullReason != "" {
			fmt.Println("reading everything:", changes.FullReason)
		}
		for _, partition := range changes.Partitions {
			for page, err := range reader.Pages(ctx, source.Request{}, partition, source.Cursor{}) {
				if err != nil {
					log.Fatal(err)
				}
				for _, hit := range page.Hits {
					fmt.Println("written:", hit.ID)
				}
			}
		}
		since = until // Store it, as JSON, for the next run.
	}
	// Output:
	// reading everything: there is no earlier checkpoint
	// written: first
	// written: second
}
