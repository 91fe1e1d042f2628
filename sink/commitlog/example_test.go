package commitlog_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// transport stands for a host's client, here in front of a server that takes everything.
var transport = new(stubServer)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1)

	store := must(commitlog.OpenSQLite(ctx, db, commitlog.SQLConfig{}))
	devices := must(commitlog.NewLog(commitlog.LogConfig{Name: "devices", Store: store, Index: "device-history"}))
	job := must(commitlog.NewJob(commitlog.JobConfig{Logs: []*commitlog.Log{devices}, Sink: sink.Config{Transport: transport}}))

	tx := must(db.BeginTx(ctx, nil))
	// The host changes its own tables here.
	if err := devices.Commit(ctx, tx, commitlog.Entry{Entity: "d1", Body: []byte(`{"device":"d1","status":"blocked"}`)}); err != nil {
		panic(err)
	}
	fmt.Println(must(devices.Backlog(ctx)).Waiting, "waiting")

	// A service would start job.Run in a goroutine instead.
	if err := job.Sweep(ctx); err != nil {
		panic(err)
	}
	fmt.Println(must(devices.Backlog(ctx)).Waiting, "waiting")
	// Output:
	// 1 waiting
	// 0 waiting
}
