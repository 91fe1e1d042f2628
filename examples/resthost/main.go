// Resthost is a host whose thread is its own REST service. The service keeps its records in memory,
// and listens on loopback.
//
//	go run ./examples/resthost -url localhost:9200 -indices ships
//	curl -X POST localhost:8080/publish
//	curl 'localhost:8080/records?system=rest&limit=10'
//	curl -X POST localhost:8080/refresh
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
)

const channelName = "rest"

func main() {
	url := flag.String("url", "", "the Elasticsearch server")
	indices := flag.String("indices", "", "the indices to keep in step")
	port := flag.Int("port", 8080, "the service's port")
	flag.Parse()
	log.Fatal(serve(context.Background(), *url, *indices, *port))
}

func serve(ctx context.Context, url, indicesText string, port int) error {
	if url == "" || indicesText == "" {
		return errors.New("give -url and -indices")
	}
	client, err := connect.New(connect.Config{URL: url})
	if err != nil {
		return err
	}
	defer client.Close()
	indices, err := mapping.ParseIndices(indicesText)
	if err != nil {
		return err
	}
	// The ledger must last exactly as long as the records. One that outlived them would read their
	// loss as deletes.
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	defer listener.Close()
	address := "http://" + listener.Addr().String()
	channel, err := adapter.New(adapter.Config{
		Name: channelName, Transport: client, Indices: indices, Ledger: ledger,
		Thread: restThread{client: &http.Client{Timeout: time.Minute}, address: address, channel: channelName},
	})
	if err != nil {
		return err
	}
	routes := newService()
	addOperations(routes, channel)
	log.Println("listening at", address)
	server := http.Server{Handler: http.NewCrossOriginProtection().Handler(routes), ReadTimeout: time.Minute}
	return server.Serve(listener)
}

func addOperations(routes *http.ServeMux, channel *adapter.Channel) {
	routes.Handle("POST /publish", operation(channel.Publish))
	routes.Handle("POST /refresh", operation(channel.Refresh))
	routes.Handle("POST /verify", operation(channel.Verify))
}

// operation runs with the default options, and answers with the report, which holds any error.
func operation[Options any](run func(context.Context, Options) (adapter.Report, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var defaults Options
		report, err := run(r.Context(), defaults)
		if err != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusInternalServerError)
		}
		reply(w, report)
	}
}
