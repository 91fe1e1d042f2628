//go:build unix

package followtest

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/childtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestMain(m *testing.M) {
	childtest.RunIfChild(job.run)
	os.Exit(m.Run())
}

// job is what a follower's process is told.
type job struct {
	Site      site
	URL       string
	BatchSize int
}

func (j job) run(ctx context.Context) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1) // The test has gone.
	}()
	db, err := sql.Open(j.Site.Driver, j.Site.DSN)
	if err != nil {
		return err
	}
	config, err := j.Site.config(ctx, db)
	// It may start during an outage or a migration.
	for ; err != nil; config, err = j.Site.config(ctx, db) {
		fmt.Fprintln(os.Stderr, "start:", err)
		time.Sleep(200 * time.Millisecond)
	}
	config.BatchSize = j.BatchSize
	if config.Transport, err = connect.New(connect.Config{URL: j.URL}); err != nil {
		return err
	}
	channel, err := adapter.New(config)
	if err != nil {
		return err
	}
	return channel.Follow(ctx, adapter.FollowOptions{})
}

// watchedView prints a line for each page of a full comparison, which would mend a lost change.
type watchedView struct{ *sqlview.View }

func (v watchedView) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	fmt.Println("listing")
	return v.View.List(ctx, request)
}

// follower is a replica's place: its own ways to both sides, and the process that is there now.
type follower struct {
	t       *testing.T
	job     job
	cluster *faultproxy.Proxy
	// database is nil on SQLite.
	database *faultproxy.Line
	listings *atomic.Int64
	process  *childtest.Child
}

func (f *follower) start(batchSize int) {
	f.job.BatchSize = batchSize
	process := childtest.Start(f.t.Context(), f.t, f.job)
	f.process = process
	go func() {
		for {
			if _, err := process.Output.ReadString('\n'); err != nil {
				return
			}
			f.listings.Add(1)
		}
	}()
}

func (f *follower) pid() int { return f.process.Command.Process.Pid }

func (f *follower) signal(signal syscall.Signal) {
	require.NoError(f.t, f.process.Command.Process.Signal(signal))
}

// kill also fails if the process had ended by itself.
func (f *follower) kill() {
	f.signal(syscall.SIGKILL)
	require.EqualError(f.t, f.process.Command.Wait(), "signal: killed")
}
