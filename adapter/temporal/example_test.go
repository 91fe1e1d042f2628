package temporal_test

import (
	"context"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/temporal"
)

// These need a Temporal server, so they are only compiled. The folder example has a whole program.
var (
	connection client.Client
	channel    *adapter.Channel
)

func ExampleNewWorker() {
	worker, err := temporal.NewWorker(connection, temporal.WorkerConfig{TaskQueue: "search", Channels: []*adapter.Channel{channel}})
	if err != nil {
		log.Fatal(err)
	}
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Start() {
	ctx := context.Background()
	operations, err := temporal.NewClient(connection, temporal.ClientConfig{TaskQueue: "search"})
	if err != nil {
		log.Fatal(err)
	}
	run, err := operations.Start(ctx, "first-publish", temporal.Request{Channel: "fleet", Operation: adapter.Publish})
	if err != nil {
		log.Fatal(err)
	}
	report, err := run.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("items created:", report.Created)
}
