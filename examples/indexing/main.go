// Indexing is a small identity service that shows the three ways to feed an index. Devices,
// accounts, profiles and session events go through commit logs in its SQLite database, sign-in
// sessions through a buffer, and a line about each request by fire and forget.
//
//	go run ./examples/indexing --url localhost:9200 --settings examples/indexing/settings.json
//	curl -X PUT localhost:8080/devices/d1 -d '{"model":"X1"}'
//	curl localhost:8080/status
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "indexing:", err)
		os.Exit(1)
	}
}

func run() error {
	url := flag.String("url", "localhost:9200", "the server's address")
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	database := flag.String("db", "indexing.db", "the SQLite file")
	prefix := flag.String("prefix", "example", "the start of each index's name")
	settingsFile := flag.String("settings", "", "a JSON file with the buffer's settings")
	flag.Parse()

	settings, err := readSettings(*settingsFile)
	if err != nil {
		return err
	}
	transport, err := connect.New(connect.Config{URL: *url})
	if err != nil {
		return err
	}
	defer transport.Close()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", *listen)
	if err != nil {
		return err
	}
	// The feeds get a context that a signal does not end, so that they can still flush after it.
	service, err := startService(context.Background(), *database, *prefix, sink.Config{Transport: transport}, settings)
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())

	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server := &http.Server{Handler: service.handler(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-signalled.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(grace), service.close(grace))
}

func readSettings(name string) (buffer.Settings, error) {
	if name == "" {
		return buffer.Settings{}, nil
	}
	file, err := os.ReadFile(name) //nolint:gosec // The operator names the file.
	if err != nil {
		return buffer.Settings{}, err
	}
	return buffer.ParseSettings(file)
}
