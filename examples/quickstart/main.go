// Quickstart starts a server, and keeps an index live from a table. It then publishes three documents into a
// thread, edits both sides, and shows what verify and the two refreshes make of that. It leaves nothing running.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/sqlstore"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Println("Starting a server. The first time, it is downloaded.")
	server, err := estest.Launch(ctx, estest.Options{Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	folder, err := os.MkdirTemp("", "esthread-quickstart")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	// The server may be the user's own, so the indices get names that are unlikely to be taken.
	return showBoth(ctx, os.Stdout, server, "quickstart-"+strconv.Itoa(os.Getpid()), folder)
}

func showBoth(ctx context.Context, out io.Writer, server esapi.Transport, prefix, folder string) (err error) {
	dsn, err := sqlstore.SQLiteDSN(filepath.Join(folder, "quickstart.db"))
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	products, ships := prefix+"-products", prefix+"-ships"
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, db.Close(), deleteIndex(ctx, server, products), deleteIndex(ctx, server, ships))
	}()
	if err := mirror(ctx, out, server, products, db); err != nil {
		return err
	}
	return tour(ctx, out, server, ships, db)
}
