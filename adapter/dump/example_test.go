package dump_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/dump"
)

// An index is saved to a file, and made again beside itself.
func Example() {
	ctx := context.Background()
	client, err := connect.New(connect.Config{URL: "localhost:9200"})
	if err != nil {
		log.Fatal(err)
	}
	file, err := os.Create("ships.ndjson.gz")
	if err != nil {
		log.Fatal(err)
	}
	options := dump.Options{Transport: client}
	if _, err := dump.Write(ctx, file, dump.WriteOptions{Options: options, Indices: []string{"ships"}}); err != nil {
		log.Fatal(err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		log.Fatal(err)
	}
	report, err := dump.Restore(ctx, file, dump.RestoreOptions{Options: options, As: "ships-again"})
	fmt.Println(report.Indices, report.Warnings, err)
}
