package commitlog_test

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

const hostVariable = "ESTHREAD_TEST_COMMITLOG_HOST"

func TestMain(m *testing.M) {
	if settings := os.Getenv(hostVariable); settings != "" {
		var h host
		err := json.Unmarshal([]byte(settings), &h)
		if err == nil {
			err = h.run(context.Background())
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// host is a program that changes devices until it is killed. Its own table of changes, written in
// the same transactions as the logs, is the truth.
type host struct {
	Database   database
	URL, Index string
	Life       uint64
}

func (h host) wire(store commitlog.Store) (history, latest *commitlog.Log, job *commitlog.Job, err error) {
	if history, err = commitlog.NewLog(commitlog.LogConfig{Name: "history", Store: store, Index: h.Index + "-history"}); err != nil {
		return nil, nil, nil, err
	}
	if latest, err = commitlog.NewLog(commitlog.LogConfig{Name: "latest", Store: store, Index: h.Index + "-latest", Mode: commitlog.Latest}); err != nil {
		return nil, nil, nil, err
	}
	transport, err := connect.New(connect.Config{URL: h.URL})
	if err != nil {
		return nil, nil, nil, err
	}
	job, err = commitlog.NewJob(commitlog.JobConfig{
		Logs: []*commitlog.Log{history, latest}, Interval: 20 * time.Millisecond, ChunkSize: 20,
		Sink: sink.Config{Transport: transport, Retries: 1, RetryDelay: time.Millisecond, Workers: 2}, Logger: slog.New(slog.DiscardHandler),
	})
	return history, latest, job, err
}

func (h host) run(ctx context.Context) error {
	db, err := sql.Open(h.Database.Driver, h.Database.Source)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(3)
	db.SetMaxIdleConns(3)
	store, err := h.Database.openStore(ctx, db)
	if err != nil {
		return err
	}
	history, latest, job, err := h.wire(store)
	if err != nil {
		return err
	}
	go job.Run(ctx)
	random := rand.New(rand.NewPCG(h.Life, 0))
	// The bound ends a host whose test has died.
	for n := range uint64(100_000) {
		if err := change(ctx, db, history, latest, h.Life*100_000+n, random); err != nil {
			return err
		}
		fmt.Println(n)
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

func change(ctx context.Context, db *sql.DB, history, latest *commitlog.Log, serial uint64, random *rand.Rand) error {
	device, body := strconv.Itoa(random.IntN(6)+int(serial/100_000)*2), fmt.Sprintf(`{"v":%d}`, serial)
	removal, rollBack := random.IntN(4) == 0, random.IntN(5) == 0
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "INSERT INTO changes VALUES ($1, $2, $3, $4)", int64(serial), device, body, removal); err != nil {
		return err
	}
	state := put(device, body)
	if removal {
		state = del(device)
	}
	if err := history.Append(ctx, tx, put(device, body)); err != nil {
		return err
	}
	defer history.Notify(device)
	if rollBack {
		return latest.Append(ctx, tx, state)
	}
	return latest.Commit(ctx, tx, state)
}

// liveAndDie runs the host, and kills it once wait returns.
func (h host) liveAndDie(t *testing.T, wait func(changes *bufio.Scanner)) {
	settings, err := json.Marshal(h)
	require.NoError(t, err)
	program, err := os.Executable()
	require.NoError(t, err)
	process := exec.CommandContext(t.Context(), program)
	process.Env, process.Stderr = append(os.Environ(), hostVariable+"="+string(settings), "GORACE=halt_on_error=1"), t.Output()
	output, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	wait(bufio.NewScanner(output))
	require.NoError(t, process.Process.Kill())
	require.ErrorContains(t, process.Wait(), "killed")
}

func TestHostKilledFiftyTimes(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		box := servertest.NewSandbox(t)
		proxy := box.Proxy
		h := host{Database: d, URL: proxy.URL(), Index: box.Index}
		for _, suffix := range []string{"-history", "-latest"} {
			box.Do("PUT", "/"+h.Index+suffix, `{"settings":{"gc_deletes":0},"mappings":{"properties":{"v":{"type":"long"}}}}`)
		}
		store, db := d.open(t)
		_, err := db.ExecContext(t.Context(), "CREATE TABLE changes (serial BIGINT PRIMARY KEY, device TEXT, body TEXT, removal BOOLEAN)")
		require.NoError(t, err)

		random := rand.New(rand.NewPCG(4, 50))
		for h.Life = 0; h.Life < 50; h.Life++ {
			changes, pause := 1+random.IntN(15), time.Duration(random.IntN(5000))*time.Microsecond
			var reached chan struct{}
			switch kind := random.IntN(6); kind {
			case 0:
				proxy.SetHook((*faultproxy.Call).Reset)
			case 1:
				proxy.SetHook(randomFaults(h.Life))
			case 2, 3:
				// Die with a bulk request under way, before or after the server has seen it.
				reached, changes = make(chan struct{}, 1), 10
				proxy.SetHook(holdBulk(reached, kind == 2))
			default:
				proxy.SetHook(nil)
			}
			h.liveAndDie(t, func(output *bufio.Scanner) {
				for n := 0; n < changes || reached != nil && len(reached) == 0; n++ {
					require.True(t, output.Scan(), "the host ended by itself")
				}
				time.Sleep(pause)
			})
		}

		h.URL = box.Server.URL()
		history, latest, job, err := h.wire(store)
		require.NoError(t, err)
		// The last commit or request of a dead host may still be on its way.
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			require.NoError(c, job.Sweep(t.Context()))
			wantHistory, wantLatest := committed(t, db)
			assert.ElementsMatch(c, wantHistory, historyOf(box, h.Index+"-history"))
			assert.Equal(c, wantLatest, box.Documents(h.Index+"-latest"))
			assert.Greater(c, len(wantHistory), 200)
		}, 30*time.Second, 50*time.Millisecond)
		for _, log := range []*commitlog.Log{history, latest} {
			backlog, err := log.Backlog(t.Context())
			require.NoError(t, err)
			assert.Zero(t, backlog)
		}
	})
}

func holdBulk(reached chan struct{}, applied bool) faultproxy.Hook {
	return func(call *faultproxy.Call) {
		if !call.Is("POST", "_bulk") {
			return
		}
		if applied {
			call.Forward()
		}
		select {
		case reached <- struct{}{}:
		default:
		}
		call.Hang()
	}
}

func committed(t *testing.T, db *sql.DB) (history []string, latest map[string]string) {
	rows, err := db.QueryContext(t.Context(), "SELECT device, body, removal FROM changes ORDER BY serial")
	require.NoError(t, err)
	defer rows.Close()
	latest = map[string]string{}
	for rows.Next() {
		var device, body string
		var removal bool
		require.NoError(t, rows.Scan(&device, &body, &removal))
		history, latest[device] = append(history, body), body
		if removal {
			delete(latest, device)
		}
	}
	require.NoError(t, rows.Err())
	return history, latest
}
