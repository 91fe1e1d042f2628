// Shop is a small service whose search index follows its tables, whoever writes to them. It keeps them in
// SQLite and starts a server of its own, unless -db names PostgreSQL and -url a cluster.
//
//	go run ./examples/shop
//	curl 'localhost:8080/search?q=kettle'
//	curl -X PUT localhost:8080/products/1 -d '{"title":"Copper kettle","cents":5900,"category":1}'
//
// All that it asks of the library is in index.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/estest"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	database := flag.String("db", "example-shop.db", "a SQLite file, or a postgres:// URL")
	url := flag.String("url", "", "the cluster; with none, a server is started")
	index := flag.String("index", "example-shop", "the index; every document in it that has no row is deleted")
	port := flag.Int("port", 8080, "the port to serve on, on loopback")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		return err
	}
	defer listener.Close()
	db, err := openDatabase(ctx, *database)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	s := shop{db: db, index: *index}
	if *url != "" {
		client, err := connect.New(connect.Config{URL: *url})
		if err != nil {
			return err
		}
		defer client.Close()
		s.cluster = client
		return s.serve(ctx, listener)
	}
	slog.Info("starting a server, which is downloaded the first time")
	server, err := estest.Launch(ctx, estest.Options{Logger: slog.Default()})
	if err != nil {
		return err
	}
	s.cluster = server
	return errors.Join(s.serve(ctx, listener), server.Close())
}
