package adapter_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// world is a real server and a thread, in memory at first. In any text that a test gives it, @ stands for the
// test's own prefix of index names.
type world struct {
	t      *testing.T
	server *estest.Server
	proxy  *faultproxy.Proxy
	prefix string
	store  hostStore
	view   func(channel string) thread.Thread
	ledger thread.Ledger
}

// hostStore is what the in-memory store and the SQL store have in common.
type hostStore interface {
	Get(ctx context.Context, id string) (mapping.Item, error)
	All(ctx context.Context) iter.Seq2[mapping.Item, error]
	Links(ctx context.Context, id string) ([]mapping.Link, error)
	Put(ctx context.Context, items []mapping.Item, links ...mapping.Link) error
	Unlink(ctx context.Context, links ...mapping.Link) error
	Delete(ctx context.Context, ids ...string) error
	Subscribe(ctx context.Context, channel string, ids ...string) error
	Unsubscribe(ctx context.Context, channel string, ids ...string) error
	SubscribeShapes(ctx context.Context, channel string, shapes ...string) error
	UnsubscribeShapes(ctx context.Context, channel string, shapes ...string) error
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

func newSerialWorld(t *testing.T) *world {
	server := estest.Start(t)
	w := &world{t: t, server: server, proxy: faultproxy.Start(t, server.URL(), nil), prefix: server.IndexName(t) + "-"}
	w.loseThread()
	w.loseLedger()
	return w
}

func (w *world) x(text string) string { return strings.ReplaceAll(text, "@", w.prefix) }

func (w *world) do(method, path, body string) []byte {
	w.t.Helper()
	return w.server.Do(w.t, method, w.x(path), w.x(body))
}

// put stores a document at a path such as "@ships/1".
func (w *world) put(path, source string) {
	w.t.Helper()
	w.do(http.MethodPut, "/"+strings.Replace(path, "/", "/_doc/", 1), source)
}

func (w *world) remove(path string) {
	w.t.Helper()
	w.do(http.MethodDelete, "/"+strings.Replace(path, "/", "/_doc/", 1), "")
}

// fill stores the documents {"n":0} and up, under the ids 0 and up.
func (w *world) fill(index string, count int) {
	w.t.Helper()
	var body strings.Builder
	for n := range count {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%d\"}}\n{\"n\":%d}\n", n, n)
	}
	require.Contains(w.t, string(w.do(http.MethodPost, "/"+index+"/_bulk", body.String())), `"errors":false`)
}

// documents gives each document's source by its id, byte for byte.
func (w *world) documents(index string) map[string]string {
	w.t.Helper()
	w.do(http.MethodPost, "/"+index+"/_refresh?ignore_unavailable=true", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			} `json:"hits"`
		} `json:"hits"`
	}
	require.NoError(w.t, json.Unmarshal(w.do(http.MethodGet, "/"+index+"/_search?size=10000&ignore_unavailable=true", ""), &reply))
	documents := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		require.NotContains(w.t, documents, hit.ID, "the id exists twice")
		documents[hit.ID] = string(hit.Source)
	}
	return documents
}

// id is that of the item which the channel "fleet" publishes for a path such as "@ships/1".
func (w *world) id(path string) string {
	index, id, _ := strings.Cut(w.x(path), "/")
	return mapping.PublishedID("fleet", mapping.Locator{Index: index, ID: id})
}

func (w *world) item(id string) mapping.Item {
	w.t.Helper()
	item, err := w.store.Get(w.t.Context(), id)
	require.NoError(w.t, err)
	return item
}

func (w *world) properties(id string) string {
	w.t.Helper()
	return string(w.item(id).Properties)
}

func (w *world) itemCount() (count int) {
	for _, err := range w.store.All(w.t.Context()) {
		require.NoError(w.t, err)
		count++
	}
	return count
}

func (w *world) edit(id, properties string) {
	w.t.Helper()
	item := w.item(id)
	item.Properties = json.RawMessage(properties)
	require.NoError(w.t, w.store.Put(w.t.Context(), []mapping.Item{item}))
}

// add puts an item that is born in the thread.
func (w *world) add(id, owner, properties string, shapes ...string) {
	w.t.Helper()
	item := mapping.Item{ID: id, Name: id, Properties: json.RawMessage(properties), Owner: owner}
	for _, shape := range shapes {
		item.Shapes = append(item.Shapes, w.x(shape))
	}
	require.NoError(w.t, w.store.Put(w.t.Context(), []mapping.Item{item}))
}

func (w *world) drop(ids ...string) {
	w.t.Helper()
	require.NoError(w.t, w.store.Delete(w.t.Context(), ids...))
}

func (w *world) config(name, indices string) adapter.Config {
	w.t.Helper()
	listed, err := mapping.ParseIndices(w.x(indices))
	require.NoError(w.t, err)
	return adapter.Config{
		Name: name, Transport: w.proxy, Thread: w.view(name), Ledger: w.ledger, Indices: listed,
		ControlIndex: w.x("@control"), RelationsIndex: w.x("@relations"),
		BatchSize: 7, RetryDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}
}

func (w *world) channel(name, indices string, adjust ...func(*adapter.Config)) *channel {
	w.t.Helper()
	config := w.config(name, indices)
	for _, change := range adjust {
		change(&config)
	}
	made, err := adapter.New(config)
	require.NoError(w.t, err)
	return &channel{Channel: made, t: w.t}
}

// fleet is the usual channel, with its one document {"a":1,"b":1} published.
func (w *world) fleet(adjust ...func(*adapter.Config)) (*channel, string) {
	w.t.Helper()
	w.put("@ships/1", `{"a":1,"b":1}`)
	fleet := w.channel("fleet", "@ships:starship", adjust...)
	fleet.publish().is(counts{Created: 1})
	return fleet, w.id("@ships/1")
}

func withShapes(t *testing.T, text string) func(*adapter.Config) {
	shapes, err := mapping.ParseShapes([]byte(text))
	require.NoError(t, err)
	return func(config *adapter.Config) { config.Shapes = shapes }
}

type counts = adapter.Counts

// channel runs operations with a log, and gives results to make claims about.
type channel struct {
	*adapter.Channel
	t *testing.T
}

type result struct {
	adapter.Report
	t       *testing.T
	err     error
	entries []verify.Entry
}

type logFunc func([]verify.Entry) error

func (f logFunc) Write(_ context.Context, entries []verify.Entry) error { return f(entries) }

func (c *channel) logged(options *adapter.Options, run func() (adapter.Report, error)) result {
	r := result{t: c.t}
	if options.Log == nil {
		options.Log = logFunc(func(entries []verify.Entry) error {
			r.entries = append(r.entries, entries...)
			return nil
		})
	}
	r.Report, r.err = run()
	return r
}

func first[T any](optional []T) (value T) {
	if len(optional) > 0 {
		value = optional[0]
	}
	return value
}

func (c *channel) publish(optional ...adapter.PublishOptions) result {
	options := first(optional)
	return c.logged(&options.Options, func() (adapter.Report, error) { return c.Publish(c.t.Context(), options) })
}

func (c *channel) refresh(optional ...adapter.RefreshOptions) result {
	options := first(optional)
	return c.logged(&options.Options, func() (adapter.Report, error) { return c.Refresh(c.t.Context(), options) })
}

func (c *channel) soft() result { return c.refresh(adapter.RefreshOptions{Soft: true}) }

func (c *channel) verify(optional ...adapter.VerifyOptions) result {
	options := first(optional)
	return c.logged(&options.Options, func() (adapter.Report, error) { return c.Verify(c.t.Context(), options) })
}

func (c *channel) reset(optional ...adapter.ResetOptions) result {
	options := first(optional)
	return c.logged(&options.Options, func() (adapter.Report, error) { return c.Reset(c.t.Context(), options) })
}

// lost lists the kept conflicts as "property loser value".
func (c *channel) lost() (values []string) {
	for conflict, err := range c.Conflicts(c.t.Context()) {
		require.NoError(c.t, err)
		values = append(values, strings.TrimSpace(fmt.Sprintf("%s %s %s", conflict.Property, conflict.Loser, conflict.Lost)))
	}
	return values
}

// is demands the counts of records and of links, and the error and state that go with them.
func (r result) is(records counts, links ...counts) result {
	r.t.Helper()
	if records.Failed+first(links).Failed == 0 {
		require.NoError(r.t, r.err)
	} else {
		require.Equal(r.t, adapter.Partial, r.State, "%v", r.err)
	}
	require.Equal(r.t, records, r.Counts, "records: %q %q", r.Failures, r.Warnings)
	require.Equal(r.t, first(links), r.Links, "links: %q %q", r.Failures, r.Warnings)
	return r
}

// says demands a warning or a failure with this text.
func (r result) says(text string) result {
	r.t.Helper()
	require.Contains(r.t, strings.Join(append(r.Warnings, r.Failures...), "\n"), text)
	require.NotEqual(r.t, adapter.Succeeded, r.State)
	return r
}

func (r result) quietly() {
	r.t.Helper()
	require.Equal(r.t, adapter.Succeeded, r.State, "%q", r.Warnings)
}

type sources = map[string]string

func (w *world) loseLedger() { w.ledger = threadtest.NewLedger() }

func (w *world) loseThread() {
	store := threadtest.NewStore()
	w.store, w.view = store, func(channel string) thread.Thread { return store.Channel(channel) }
}

// keepIn moves thread and ledger to an empty SQL database.
func (w *world) keepIn(db *sql.DB) {
	w.t.Helper()
	store, err := sqlstore.Open(w.t.Context(), db)
	require.NoError(w.t, err)
	w.store, w.view = store, func(channel string) thread.Thread { return store.Channel(channel) }
	w.ledger, err = sqlstore.OpenLedger(w.t.Context(), db)
	require.NoError(w.t, err)
}

func openSQLite(t testing.TB) *sql.DB {
	t.Helper()
	dsn, err := sqlstore.SQLiteDSN(filepath.Join(t.TempDir(), "thread.db"))
	require.NoError(t, err)
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func (w *world) subscribe(channel string, shapes ...string) {
	w.t.Helper()
	for _, shape := range shapes {
		require.NoError(w.t, w.store.SubscribeShapes(w.t.Context(), channel, w.x(shape)))
	}
}

func (w *world) unsubscribe(channel, shape string) {
	w.t.Helper()
	require.NoError(w.t, w.store.UnsubscribeShapes(w.t.Context(), channel, w.x(shape)))
}
