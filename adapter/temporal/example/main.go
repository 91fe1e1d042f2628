// Example shares a channel's operations between workers. Start "work" on as many machines as you like,
// each with the same flags, and then give an operation or "schedule".
//
//	export THREAD_URL=postgres://…
//	go run ./example -temporal localhost:7233 -url localhost:9200 -indices ships:starship work
//	go run ./example -temporal localhost:7233 publish
//	go run ./example -temporal localhost:7233 -every 1m schedule
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"  //nolint:depguard // An example is a host.
	"github.com/esthread/esthread/adapter/sqlstore" //nolint:depguard // An example is a host.
	"github.com/esthread/esthread/adapter/temporal" //nolint:depguard // An example is a host.
	"github.com/esthread/esthread/mapping"
)

const taskQueue = "esthread-example"

type settings struct {
	temporal, url, thread, channel, indices string
	every                                   time.Duration
}

func main() {
	s := settings{thread: os.Getenv("THREAD_URL")}
	flag.StringVar(&s.temporal, "temporal", "", "Temporal's host and port")
	flag.StringVar(&s.channel, "channel", "example", "the channel's name")
	flag.StringVar(&s.url, "url", "", "for work: the Elasticsearch server")
	flag.StringVar(&s.indices, "indices", "", "for work: the channel's indices")
	flag.DurationVar(&s.every, "every", time.Minute, "for schedule: the interval")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	if err := s.run(ctx, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func (s settings) run(ctx context.Context, command string, out io.Writer) error {
	if s.temporal == "" || command == "" {
		return errors.New("give -temporal, and then work, schedule, publish, refresh, soft-refresh, verify or reset")
	}
	connection, err := client.DialContext(ctx, client.Options{HostPort: s.temporal, Logger: sdklog.NewStructuredLogger(slog.Default())})
	if err != nil {
		return err
	}
	defer connection.Close()
	if command == "work" {
		return s.work(ctx, connection)
	}
	operations, err := temporal.NewClient(connection, temporal.ClientConfig{TaskQueue: taskQueue})
	if err != nil {
		return err
	}
	if command == "schedule" {
		_, err := operations.Schedule(ctx, s.channel+"-sync", s.every,
			temporal.Request{Channel: s.channel, Operation: adapter.Publish},
			temporal.Request{Channel: s.channel, Operation: adapter.SoftRefresh})
		return err
	}
	run, err := operations.Start(ctx, s.channel+"-"+command, temporal.Request{Channel: s.channel, Operation: adapter.Operation(command)})
	if err != nil {
		return err
	}
	return follow(ctx, run, out)
}

func (s settings) work(ctx context.Context, connection client.Client) error {
	if s.url == "" || s.thread == "" {
		return errors.New("a worker needs -url, and THREAD_URL in its environment")
	}
	indices, err := mapping.ParseIndices(s.indices)
	if err != nil {
		return err
	}
	cluster, err := connect.New(connect.Config{URL: s.url})
	if err != nil {
		return err
	}
	defer cluster.Close()
	db, err := sql.Open("pgx", s.thread)
	if err != nil {
		return err
	}
	defer db.Close()
	store, err := sqlstore.Open(ctx, db)
	if err != nil {
		return err
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return err
	}
	channel, err := adapter.New(adapter.Config{Name: s.channel, Transport: cluster, Thread: store.Channel(s.channel), Ledger: ledger, Indices: indices})
	if err != nil {
		return err
	}
	worker, err := temporal.NewWorker(connection, temporal.WorkerConfig{
		TaskQueue: taskQueue, Channels: []*adapter.Channel{channel},
		OnReport: func(ctx context.Context, report adapter.Report) {
			slog.InfoContext(ctx, string(report.Operation), "state", report.State, "warnings", report.Warnings, "failures", report.Failures, "error", report.Error)
		},
	})
	if err != nil {
		return err
	}
	return worker.Run(ctx)
}

// follow logs the progress until the run ends, and cancels the run if ctx ends first.
func follow(ctx context.Context, run *temporal.Run, out io.Writer) error {
	waiting, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	go func() {
		for ticks := time.Tick(2 * time.Second); ; {
			select {
			case <-waiting.Done():
				return
			case <-ctx.Done():
				slog.Info("canceling", "error", run.Cancel(waiting))
				return
			case <-ticks:
			}
			if progress, err := run.Progress(ctx); err == nil {
				slog.Info(progress.Stage, "done", progress.Done, "of", progress.Estimate)
			}
		}
	}()
	report, err := run.Wait(waiting)
	fmt.Fprintf(out, "%s: %d created, %d updated, %d deleted, %d in sync\n", report.State, report.Created, report.Updated, report.Deleted, report.InSync)
	return err
}
