package estest_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/estest"
)

func ExampleLaunch() {
	ctx := context.Background()
	server, err := estest.Launch(ctx, estest.Options{Logger: slog.Default()})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer server.Close()

	response, err := esapi.ClusterHealthRequest{}.Do(ctx, server)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	fmt.Println(response.Status())
	// Output: 200 OK
}
