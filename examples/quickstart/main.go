// Quickstart starts a server, publishes three documents into a SQLite thread, edits both sides, and
// shows what verify and the two refreshes make of that. It leaves nothing running.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"

	"github.com/esthread/esthread/adapter/estest"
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
	// The server may be the user's own, so the index gets a name that is unlikely to be taken.
	return tour(ctx, os.Stdout, server, "quickstart-ships-"+strconv.Itoa(os.Getpid()), filepath.Join(folder, "thread.db"))
}
