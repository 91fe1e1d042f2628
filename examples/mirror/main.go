// Mirror keeps a search index equal to a table of the host's. It makes a sample table on first use.
// Edit a row or a document between the runs, and verify finds the drift.
//
//	go run ./examples/mirror -url localhost:9200 refresh
//	go run ./examples/mirror -url localhost:9200 verify
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

var errDrift = errors.New("the index has drifted from the table")

type settings struct{ url, file, index string }

func main() {
	var s settings
	flag.StringVar(&s.url, "url", "", "the Elasticsearch server")
	flag.StringVar(&s.file, "db", "shop.db", "the SQLite file with the table products")
	flag.StringVar(&s.index, "index", "example-products", "the index; refresh deletes every document in it that has no row")
	flag.Parse()
	if err := s.run(context.Background(), flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func (s settings) run(ctx context.Context, operation string, out io.Writer) error {
	if s.url == "" || operation != "refresh" && operation != "verify" {
		return errors.New("give -url, and then refresh or verify")
	}
	client, err := connect.New(connect.Config{URL: s.url})
	if err != nil {
		return err
	}
	defer client.Close()
	dsn, err := sqlstore.SQLiteDSN(s.file)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	// The ledger alone, beside the host's table.
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return err
	}
	if err := createSampleIfMissing(ctx, db); err != nil {
		return err
	}
	channel, err := adapter.New(adapter.Config{
		Name: "shop", Transport: client, Mirror: products{db}, Ledger: ledger,
		Indices: mapping.Indices{{Index: s.index, Shape: productShape}},
	})
	if err != nil {
		return err
	}
	if operation == "refresh" {
		return refresh(ctx, channel, out)
	}
	return findDrift(ctx, channel, out)
}

func refresh(ctx context.Context, channel adapter.Refresher, out io.Writer) error {
	report, err := channel.Refresh(ctx, adapter.RefreshOptions{})
	fmt.Fprintf(out, "%d created, %d updated, %d deleted\n", report.Created, report.Updated, report.Deleted)
	return err
}

func findDrift(ctx context.Context, channel adapter.Verifier, out io.Writer) error {
	report, err := channel.Verify(ctx, adapter.VerifyOptions{Options: adapter.Options{Log: driftLog{out}}})
	fmt.Fprintf(out, "%d in sync\n", report.InSync)
	if err == nil && report.HasDifferences() {
		return errDrift
	}
	return err
}

// driftLog prints what is not in sync. For a file, see verify.NewJSONLog and verify.NewHTMLLog.
type driftLog struct{ out io.Writer }

func (l driftLog) Write(_ context.Context, entries []verify.Entry) error {
	for _, entry := range entries {
		if entry.Outcome == verify.InSync {
			continue
		}
		line := fmt.Sprintf("%q: %s", entry.Locator.ID, entry.Outcome)
		for _, difference := range entry.Differences {
			line += fmt.Sprintf("; %s is %s in the index and %s in the table", difference.Name, difference.Index, difference.Thread)
		}
		if _, err := fmt.Fprintln(l.out, line); err != nil {
			return err
		}
	}
	return nil
}
