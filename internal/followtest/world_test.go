//go:build unix

package followtest

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

// world is one shop with its followers. The test's own ways to both sides are never cut.
type world struct {
	site
	t      *testing.T
	server *estest.Server
	db     *sql.DB
	// channel only waits, and asks for the status.
	channel   *adapter.Channel
	followers [2]*follower
	// random is for the test's own goroutine.
	random *rand.Rand
	// listings counts the pages of full comparisons since the last check.
	listings atomic.Int64
	// lateWrite says that a follower has woken from a pause since the last check.
	lateWrite bool
	// heldWrite, unless nil, lets a paused follower's request land.
	heldWrite func()

	mu     sync.Mutex
	counts map[string]int
	// history is what has happened since the last check.
	history []string
}

func postgresSite(t *testing.T) site { return site{Driver: "pgx", DSN: pgtest.URL(t)} }

func sqliteSite(t *testing.T) site {
	dsn, err := sqlstore.SQLiteDSN(filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	// A killed process leaves the page cache intact, so nothing needs a sync.
	return site{Driver: "sqlite", DSN: strings.Replace(dsn, "synchronous(FULL)", "synchronous(OFF)", 1)}
}

func newWorld(t *testing.T, s site, random *rand.Rand) *world {
	w := &world{site: s, t: t, server: estest.Start(t), random: random, counts: map[string]int{}}
	w.Index = w.server.IndexName(t)
	var err error
	// The test's own statements are not prepared, so that none goes stale in a migration.
	w.db, err = sql.Open(w.Driver, w.DSN+w.ownSettings())
	require.NoError(t, err)
	w.db.SetMaxIdleConns(writers + 2)
	t.Cleanup(func() { require.NoError(t, w.db.Close()) })
	w.mustCommit(schema()...)

	pool, err := sql.Open(w.Driver, w.DSN)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, pool.Close()) })
	config, err := w.config(t.Context(), pool)
	require.NoError(t, err)
	w.channel, err = adapter.New(config)
	require.NoError(t, err)
	for i := range w.followers {
		w.followers[i] = w.newFollower()
		w.start(w.followers[i])
	}
	return w
}

func (w *world) ownSettings() string {
	separator := "?"
	if strings.Contains(w.DSN, "?") {
		separator = "&"
	}
	return separator + w.pick("default_query_exec_mode=simple_protocol", "_pragma=foreign_keys(1)&_txlock=immediate")
}

func (w *world) newFollower() *follower {
	f := &follower{t: w.t, cluster: faultproxy.Start(w.t, w.server.URL(), nil), listings: &w.listings}
	f.job = job{Site: w.site, URL: f.cluster.URL()}
	if w.onPostgres() {
		address, err := url.Parse(w.DSN)
		require.NoError(w.t, err)
		f.database = faultproxy.StartLine(w.t, address.Host)
		address.Host = f.database.Address()
		f.job.Site.DSN = address.String()
	}
	return f
}

func (w *world) start(f *follower) {
	f.start([]int{0, 7, 30}[w.random.IntN(3)])
	w.note("process %d starts, with batches of %d", f.pid(), f.job.BatchSize)
}

// roles waits until a living follower has the lease.
func (w *world) roles() (holder, standby *follower) {
	for deadline := time.Now().Add(testworld.Patience); ; time.Sleep(50 * time.Millisecond) {
		status, err := w.channel.Status(w.t.Context())
		require.NoError(w.t, err)
		for i, f := range w.followers {
			if strings.HasSuffix(status.Holder, fmt.Sprint(":", f.pid())) {
				return f, w.followers[1-i]
			}
		}
		require.True(w.t, time.Now().Before(deadline), "nobody follows: %+v", status)
	}
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what]++
}

func (w *world) tally() string {
	var text strings.Builder
	for _, what := range lists.SortedKeys(w.counts) {
		fmt.Fprintf(&text, "%6d  %s\n", w.counts[what], what)
	}
	return text.String()
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
