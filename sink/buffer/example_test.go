package buffer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
)

// transport stands for a host's client, here in front of a server that takes everything.
var transport = new(stubServer)

func Example() {
	ctx := context.Background()
	client, err := sink.NewClient(sink.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	settings, err := buffer.ParseSettings([]byte(`{"elasticIdpSessionsConfig": {"elasticBufferSize": 500}}`))
	if err != nil {
		log.Fatal(err)
	}
	sessions, err := buffer.New(ctx, buffer.Config{Client: client, Settings: settings})
	if err != nil {
		log.Fatal(err)
	}
	if err := sessions.Add(sink.Item{Index: "sessions", ID: "s1", Body: []byte(`{"step":1}`)}); err != nil {
		log.Fatal(err)
	}
	if err := sessions.Close(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sessions.Stats().Stored, "stored")
	// Output: 1 stored
}
