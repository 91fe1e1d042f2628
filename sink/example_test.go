package sink_test

import (
	"context"
	"fmt"
	"log"

	"github.com/esthread/esthread/sink"
)

// transport stands for a host's client, here in front of a server that takes everything.
var transport = transportFunc(acceptAll)

func ExampleClient_Write() {
	client, err := sink.NewClient(sink.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	results := client.Write(context.Background(),
		sink.Item{Index: "ships", ID: "1", Body: []byte(`{"crew":1}`)},
		sink.Item{Index: "ships", ID: "2", Body: []byte(`[]`)},
	)
	for _, result := range results {
		fmt.Println(result.Outcome, result.Err)
	}
	// Output:
	// created <nil>
	// failed index "2" in "ships": invalid input: the body is a JSON array, not an object
}

func ExampleWriter() {
	ctx := context.Background()
	client, err := sink.NewClient(sink.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	writer, err := client.NewWriter(ctx, sink.WriterConfig{OnResult: func(result sink.Result) {
		if result.Err != nil {
			fmt.Println("line", result.Tag, "failed")
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	for i, line := range []string{`{"crew":1}`, `{"crew":`, `{"crew":3}`} {
		if err := writer.Add(ctx, sink.Item{Index: "ships", Body: []byte(line), Tag: int64(i + 1)}); err != nil {
			log.Fatal(err)
		}
	}
	if err := writer.Close(ctx); err != nil {
		fmt.Println(writer.Stats().Succeeded, "of", writer.Stats().Accepted, "stored")
	}
	// Output:
	// line 2 failed
	// 2 of 3 stored
}

func ExampleFireAndForget() {
	ctx := context.Background()
	client, err := sink.NewClient(sink.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	actions, err := client.NewFireAndForget(ctx, sink.FireAndForgetConfig{})
	if err != nil {
		log.Fatal(err)
	}
	actions.Send(sink.Item{Index: "actions", Body: []byte(`{"action":"sign in"}`)})
	if err := actions.Close(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(actions.Stats().Stored, "stored,", actions.Stats().Dropped, "dropped")
	// Output: 1 stored, 0 dropped
}
