package adapter_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/sqlconn"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

// site is a world whose thread is a view of the table t, with its ledger in the same database.
type site struct {
	*world
	db   *sql.DB
	view sqlview.Config
	said *messages
}

// messages is what loggers have been told.
type messages struct {
	mu   sync.Mutex
	text strings.Builder
}

func (m *messages) Write(text []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.text.Write(text)
}

func (m *messages) count(part string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Count(m.text.String(), part)
}

func newSite(t *testing.T, rows int) *site {
	w := newWorld(t)
	return w.site(pgtest.Open(t), rows)
}

// site has the rows 1 and up, each with n as its number.
func (w *world) site(db *sql.DB, rows int) *site {
	s := &site{world: w, db: db, said: &messages{}, view: sqlview.Config{
		Name: "thing", Query: "SELECT * FROM t", ID: "id", Watch: []sqlview.Watch{{Table: "t", Column: "id"}},
	}}
	s.exec("CREATE TABLE t (id int PRIMARY KEY, n text)")
	s.exec(fmt.Sprintf("WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) INSERT INTO t SELECT n, n FROM s", rows))
	var err error
	w.Ledger, err = sqlstore.OpenLedger(w.Context(), db)
	require.NoError(w, err)
	return s
}

func (s *site) exec(statement string) {
	s.Helper()
	require.NoError(s, sqlconn.WhileBusy(s.Context(), func() error {
		_, err := s.db.ExecContext(s.Context(), statement)
		return err
	}))
}

func (s *site) open(config sqlview.Config) *sqlview.View {
	s.Helper()
	view, err := sqlview.Open(s.Context(), s.db, config)
	require.NoError(s, err)
	return view
}

// replica mirrors the view into "@things", where n has to be a number.
func (s *site) replica(adjust ...func(*adapter.Config)) *channel {
	s.Helper()
	return s.Channel("site", "@things:thing", slices.Insert(adjust, 0, func(config *adapter.Config) {
		config.Thread, config.Mirror, config.Retries = nil, s.open(s.view), -1
		config.Logger = slog.New(slog.NewTextHandler(s.said, nil))
		config.Declared = map[string]adapter.Declaration{s.Expand("@things"): {
			Settings: json.RawMessage(`{"number_of_shards":2,"refresh_interval":-1}`),
			Mappings: json.RawMessage(`{"properties":{"n":{"type":"long"}}}`),
		}}
	})...)
}

// followed is a replica that follows, and has loaded the index.
func (s *site) followed(adjust ...func(*adapter.Config)) *channel {
	s.Helper()
	replica := s.replica(adjust...)
	replica.Follow()
	replica.Settles()
	return replica
}

// found gives n by id as a search finds it, with no refresh.
func (s *site) found() map[string]string {
	s.Helper()
	found := map[string]string{}
	for _, hit := range servertest.Search(s, s.Server, s.Expand("/@things/_search"), `{"size":10000}`) {
		var source struct{ N string }
		require.NoError(s, json.Unmarshal(hit.Source, &source))
		found[hit.ID] = source.N
	}
	return found
}

func (s *site) requireSearchEqualsTable() {
	s.Helper()
	rows, err := s.db.QueryContext(s.Context(), "SELECT id, n FROM t")
	require.NoError(s, err)
	defer rows.Close()
	table := map[string]string{}
	for rows.Next() {
		var id, n string
		require.NoError(s, rows.Scan(&id, &n))
		table[id] = n
	}
	require.NoError(s, rows.Err())
	require.Equal(s, table, s.found())
}

// becomes waits until a get shows a row's value, or with none that its document has gone.
func (s *site) becomes(id, n string) {
	s.Helper()
	require.Eventually(s, func() bool {
		reply := string(s.Do(http.MethodPost, "/@things/_mget", `{"ids":["`+id+`"]}`))
		return strings.Contains(reply, `"n":"`+n+`"`) || n == "" && strings.Contains(reply, `"found":false`)
	}, testworld.Patience, 10*time.Millisecond)
}

// churn keeps changing rows until stop is called.
func (s *site) churn(rows int) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			id := n*7%rows + 1
			change := []string{"UPDATE t SET n = '%[2]d' WHERE id = %[1]d", "DELETE FROM t WHERE id = %[1]d AND %[2]d > 0", "INSERT INTO t VALUES (%d, '%d') ON CONFLICT DO NOTHING"}[min(n%5, 2)]
			_, err := s.db.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(change, id, n))
			assert.NoError(s, err)
			time.Sleep(2 * time.Millisecond)
		}
	})
	stop = func() { cancel(); writer.Wait() }
	s.Cleanup(stop)
	return stop
}

func waiting(options adapter.RefreshOptions) adapter.RefreshOptions {
	options.Wait = true
	return options
}
