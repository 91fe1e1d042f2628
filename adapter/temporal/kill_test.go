package temporal

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/temporal/internal/devserver"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/verify"
)

const workerVariable = "ESTHREAD_TEST_WORKER"

func TestMain(m *testing.M) {
	if text := os.Getenv(workerVariable); text != "" {
		log.Fatal(runWorkerProcess(context.Background(), text))
	}
	_ = flag.Set("test.parallel", "5") // These tests mostly wait, so the number of cores is too few.
	m.Run()
}

// runWorkerProcess prints the size of each batch, and waits for a byte before it writes the batch.
func runWorkerProcess(ctx context.Context, text string) error {
	var s site
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	db, err := sql.Open("pgx", s.Database)
	if err != nil {
		return err
	}
	channel, err := s.channel(ctx, db)
	if err != nil {
		return err
	}
	temporal, err := devserver.Dial(ctx, s.Temporal)
	if err != nil {
		return err
	}
	permits := make(chan byte, 1000)
	go func() {
		for input := bufio.NewReader(os.Stdin); ; {
			permit, err := input.ReadByte()
			if err != nil {
				os.Exit(0) // The test has ended.
			}
			permits <- permit
		}
	}()
	worker, err := NewWorker(temporal, WorkerConfig{
		TaskQueue: s.Index, Channels: []*adapter.Channel{channel}, Parts: 1,
		Log: testworld.LogFunc(func(_ context.Context, entries []verify.Entry) error {
			fmt.Println(len(entries))
			<-permits
			return nil
		}),
	})
	if err != nil {
		return err
	}
	return worker.Run(ctx)
}

type process struct {
	*exec.Cmd
	w       *world
	permits io.Writer
	batches *bufio.Scanner
}

func (w *world) spawn() process {
	settings, err := json.Marshal(w.site)
	require.NoError(w, err)
	ctx, cancel := context.WithTimeout(w.Context(), 2*patience)
	p := process{Cmd: exec.CommandContext(ctx, os.Args[0]), w: w}
	p.Env, p.Stderr = append(os.Environ(), workerVariable+"="+string(settings)), os.Stderr
	p.permits, err = p.StdinPipe()
	require.NoError(w, err)
	output, err := p.StdoutPipe()
	require.NoError(w, err)
	p.batches = bufio.NewScanner(output)
	require.NoError(w, p.Start())
	w.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

func (p process) permit(batches int) {
	_, err := p.permits.Write(make([]byte, batches))
	require.NoError(p.w, err)
}

func (p process) awaitBatch() { require.True(p.w, p.batches.Scan()) }

func TestAKilledWorkerChangesNothingInTheResult(t *testing.T) {
	w := newWorld(t, 60, shortLease)
	want, err := w.local.Publish(t.Context(), adapter.PublishOptions{})
	require.NoError(t, err)
	wantItems := w.export()
	w.openThread()

	// Being alone at first, this worker has the workflow and the lease as well as a part.
	victim := w.spawn()
	run := w.start(Request{Operation: adapter.Publish})
	victim.permit(2)
	for range 3 {
		victim.awaitBatch()
	}
	survivor := w.spawn()
	survivor.awaitBatch()
	require.NoError(t, victim.Process.Kill())
	killed := time.Now()
	survivor.permit(100)

	got, err := w.wait(run)
	require.NoError(t, err)
	t.Logf("finished %v after the kill", time.Since(killed))
	assert.Equal(t, want.State, got.State)
	assert.Equal(t, want.Counts, got.Counts)
	assert.Equal(t, wantItems, w.export())

	next, err := w.local.Publish(t.Context(), adapter.PublishOptions{})
	require.NoError(t, err)
	assert.Equal(t, adapter.Counts{Unchanged: 60}, next.Counts)
	assert.Empty(t, next.FullReason, "the checkpoint was stored")
}
