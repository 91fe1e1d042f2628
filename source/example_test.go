package source_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/elastic/go-elasticsearch/v8/esapi"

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

func ExampleReader_Changes() {
	ctx := context.Background()
	reader, err := source.NewReader(source.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	var since source.Checkpoint // Load the last one; the zero value reads everything.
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
			fmt.Println(len(page.Hits), "written")
		}
	}
	// Store until for the next run.
}
