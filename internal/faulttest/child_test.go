//go:build unix

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/childtest"
)

// job is an operation for this test binary to run as a process of its own.
type job struct {
	Site      site
	URL       string
	Operation operation
	Lease     time.Duration
	// HoldAt is the step at which the process reports, and waits for a line on its standard input.
	HoldAt int
	// HoldAgainAt is a later step that it does not get past.
	HoldAgainAt int
	// FillDisk makes writes to the SQLite file fail from HoldAt on.
	FillDisk bool
}

// message is a line from the process: the step that it holds at, or how its run ended.
type message struct {
	Step   string
	Report adapter.Report
	Busy   bool
}

func TestMain(m *testing.M) {
	childtest.RunIfChild(job.run)
	code := m.Run()
	printTally()
	os.Exit(code)
}

func (j job) run(ctx context.Context) error {
	h, err := j.Site.open(ctx)
	if err != nil {
		return err
	}
	client, err := connect.New(connect.Config{URL: j.URL})
	if err != nil {
		return err
	}
	config, parent, steps := h.config(client), json.NewEncoder(os.Stdout), 0
	ledger := &lockedLedger{Ledger: h.ledger}
	config.Lease, config.Ledger = j.Lease, ledger
	var failure error
	var mu sync.Mutex
	report, err := h.runInSteps(ctx, j.Operation, config, func(step string) {
		mu.Lock()
		defer mu.Unlock()
		if steps++; steps != j.HoldAt && steps != j.HoldAgainAt {
			return
		}
		// A process that is stopped inside a transaction would block the database itself, whatever the lease says.
		ledger.mu.Lock()
		defer ledger.mu.Unlock()
		if j.FillDisk {
			failure = j.fillDisk()
		}
		failure = errors.Join(failure, parent.Encode(message{Step: step}))
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			os.Exit(1) // The test has gone.
		}
	})
	return errors.Join(failure, parent.Encode(message{Report: report, Busy: errors.Is(err, eserr.ErrBusy)}))
}

// fillDisk lets no file grow past SQLite's write-ahead log and part of a page, which tears the next commit.
func (j job) fillDisk() error {
	log, err := os.Stat(filepath.Join(filepath.Dir(j.Site.LogFile), "thread.db-wal"))
	if err != nil {
		return err
	}
	limit := uint64(log.Size() + 1000)
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit})
}

type lockedLedger struct {
	thread.Ledger
	mu sync.Mutex
}

func (l *lockedLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Ledger.CompareAndSwap(ctx, swaps)
}

// child is a job's process.
type child struct {
	*childtest.Child
	t *testing.T
	// step is the one that it was first held at.
	step string
}

// start returns once the process holds at its step.
func (w *world) start(j job) *child {
	w.t.Helper()
	c := w.launch(j)
	first := c.next()
	require.NotEmpty(w.t, first.Step, "the run ended before step %d: %+v", j.HoldAt, first.Report)
	c.step = first.Step
	return c
}

func (w *world) launch(j job) *child {
	t := w.t
	t.Helper()
	j.Site, j.URL = w.site, w.server.URL()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	return &child{Child: childtest.Start(ctx, t, j), t: t}
}

func (c *child) next() (m message) {
	line, err := c.Output.ReadBytes('\n')
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal(line, &m))
	return m
}

func (c *child) signal(signal syscall.Signal) { require.NoError(c.t, c.Command.Process.Signal(signal)) }

func (c *child) proceed() {
	_, err := io.WriteString(c.Input, "\n")
	require.NoError(c.t, err)
}

// finish lets the run go on to its end.
func (c *child) finish() message {
	c.proceed()
	last := c.next()
	require.NoError(c.t, c.Command.Wait())
	return last
}

// kill requires that SIGKILL ends the process, and before its run has ended.
func (c *child) kill() {
	c.signal(syscall.SIGKILL)
	rest, err := io.ReadAll(c.Output)
	require.NoError(c.t, err)
	require.NotContains(c.t, string(rest), `"Step":""`, "the run had ended")
	require.EqualError(c.t, c.Command.Wait(), "signal: killed")
}
