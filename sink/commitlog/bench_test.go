package commitlog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// BenchmarkDrain sweeps a backlog of one entry for each entity, and reports its time as a multiple
// of the bare writer's for the same documents.
func BenchmarkDrain(b *testing.B) {
	server := estest.Start(b)
	transport, err := connect.New(connect.Config{URL: server.URL()})
	require.NoError(b, err)
	defer transport.Close()
	config := sink.Config{Transport: transport}
	client, err := sink.NewClient(config)
	require.NoError(b, err)
	newIndex := func(b *testing.B) string {
		index := server.IndexName(b)
		server.Do(b, "PUT", "/"+index, `{"settings":{"number_of_shards":2,"number_of_replicas":0}}`)
		return index
	}
	entries := make([]commitlog.Entry, 20_000)
	for n := range entries {
		line := fmt.Sprintf(`{"sku":"AB-%06d","name":"a plain description of goods","quantity":3,"price":19.95}`, n)
		entries[n] = put(sink.NewID()[8:], `{"lines":[`+strings.Repeat(line+",", 8)+line+`]}`)
	}

	for _, driver := range drivers {
		for mode, name := range []string{commitlog.History: "history", commitlog.Latest: "latest"} {
			b.Run(driver+"/"+name, func(b *testing.B) {
				store, db := newDatabase(b, driver).open(b)
				var bare, drained time.Duration
				for b.Loop() {
					items, index := make([]sink.Item, len(entries)), newIndex(b)
					for i, entry := range entries {
						items[i] = sink.Item{Index: index, ID: entry.Entity, Body: entry.Body}
					}
					began := time.Now()
					for _, result := range client.Write(b.Context(), items...) {
						require.NoError(b, result.Err)
					}
					bare += time.Since(began)

					log := newLog(b, commitlog.LogConfig{Name: name, Store: store, Index: newIndex(b), Mode: commitlog.Mode(mode)})
					commit(b, db, log, entries...)
					began = time.Now()
					require.NoError(b, newJob(b, commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: config}).Sweep(b.Context()))
					drained += time.Since(began)
				}
				b.ReportMetric(drained.Seconds()/bare.Seconds(), "x-writer")
				b.ReportMetric(float64(b.N*len(entries))/drained.Seconds(), "entries/s")
			})
		}
	}
}
