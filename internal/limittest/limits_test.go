package limittest

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
	"github.com/esthread/esthread/source"
)

const mebibyte = 1 << 20

// allocated is all that a call takes from the heap, freed or not. No test here runs in parallel.
func allocated(call func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func repeating(text string) *endless { return &endless{text: strings.Repeat(text, 4096)} }

func (e *endless) Read(into []byte) (int, error) {
	count := copy(into, e.text[e.at:])
	e.at = (e.at + count) % len(e.text)
	return count, nil
}

// endlessReplies answers every request with a body that never ends.
type endlessReplies struct{}

func (endlessReplies) Perform(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(repeating(" "))}, nil
}

// noServer is for a refusal that must come before any request.
type noServer struct{}

var errSent = errors.New("a request was sent")

func (noServer) Perform(*http.Request) (*http.Response, error) { return nil, errSent }

func errorOf[T any](_ T, err error) error { return err }

func firstError[T any](stream iter.Seq2[T, error]) error {
	for _, err := range stream {
		return err
	}
	return nil
}

func firstRecord(input io.Reader) error {
	for record, err := range records.Read(input, records.ReadOptions{}) {
		return errors.Join(err, record.Err)
	}
	return nil
}

func newStore(t *testing.T) (*sqlstore.Store, *sqlstore.Ledger, *sql.DB) {
	db := sqlitetest.Open(t)
	store, err := sqlstore.Open(t.Context(), db)
	require.NoError(t, err)
	ledger, err := sqlstore.OpenLedger(t.Context(), db)
	require.NoError(t, err)
	return store, ledger, db
}

func letters(count int) string { return strings.Repeat("a", count) }

func nested(opening, core, closing string, levels int) string {
	return strings.Repeat(opening, levels) + core + strings.Repeat(closing, levels)
}

func deepDocument(levels int) string { return nested(`{"a":`, "1", "}", levels) }

func channelWith(change func(*adapter.Config)) error {
	config := adapter.Config{Name: "fleet", Thread: threadtest.NewStore().Channel("fleet"), Ledger: threadtest.NewLedger()}
	change(&config)
	return errorOf(adapter.New(config))
}

func TestEachLimitIsWhereItIsStatedAndCostsLittleToPass(t *testing.T) {
	ctx := t.Context()
	store, ledger, db := newStore(t)
	client, err := sink.NewClient(sink.Config{Transport: noServer{}})
	require.NoError(t, err)
	entries, err := commitlog.OpenSQLite(ctx, db, commitlog.SQLConfig{})
	require.NoError(t, err)
	log, err := commitlog.NewLog(commitlog.LogConfig{Name: "log", Store: entries, Index: "i"})
	require.NoError(t, err)
	links, err := linkindex.Open(noServer{}, "relations", retry.Policy{})
	require.NoError(t, err)
	unflatten := func(name string) error {
		return errorOf(mapping.Unflatten(mapping.Object{{Name: name, Value: []byte("1")}}))
	}

	for _, limit := range []struct {
		name string
		most int
		// says is in the refusal.
		says string
		try  func(size int) error
	}{
		{"indices text", 64 << 10, "65536", func(n int) error { return errorOf(mapping.ParseIndices(strings.Repeat(" ", n-1) + "a")) }},
		{"index name", 255, "255", func(n int) error { return mapping.CheckIndexName(letters(n)) }},
		{"nesting of a document", 1000, "1000 levels", func(n int) error {
			return errorOf(mapping.Flatten([]byte(deepDocument(n)), mapping.FlattenOptions{Mode: mapping.OneLevel}))
		}},
		{"nesting of a record", 1000, "1000 levels", func(n int) error { return firstRecord(strings.NewReader(deepDocument(n))) }},
		{"nesting of a flat key", 1000, "1000 levels", func(n int) error { return unflatten("a" + strings.Repeat("{0}", n-1)) }},
		{"list index", 999_999, "999999", func(n int) error { return unflatten("a{" + strconv.Itoa(n) + "}") }},
		{"nesting of WKT", 100, "100 levels", func(n int) error {
			return new(geo.Geometry).UnmarshalJSON([]byte(`"` + nested("GEOMETRYCOLLECTION(", "POINT(1 2)", ")", n) + `"`))
		}},
		{"nesting of GeoJSON", 100, " levels", func(n int) error {
			return new(geo.Geometry).UnmarshalJSON([]byte(nested(`{"type":"GeometryCollection","geometries":[`, "null", "]}", n)))
		}},
		{"digits of an integer", 1000, "does not fit", func(n int) error { return errorOf(mapping.Integer.Comparable([]byte(strings.Repeat("9", n)))) }},
		{"document id", 512, "512", func(n int) error { return client.Check(sink.Item{Index: "i", ID: letters(n), Body: []byte("{}")}) }},
		{"workers", 1024, "1024", func(n int) error { return errorOf(sink.NewClient(sink.Config{Transport: noServer{}, Workers: n})) }},
		{"keep-alive", 24 * 60, "24h", func(n int) error {
			return errorOf(source.NewReader(source.Config{Transport: noServer{}, KeepAlive: time.Duration(n) * time.Minute}))
		}},
		{"channel name", 200, "200", func(n int) error { return channelWith(func(c *adapter.Config) { c.Name = letters(n) }) }},
		{"batch size", 5000, "5000", func(n int) error { return channelWith(func(c *adapter.Config) { c.BatchSize = n }) }},
		{"lease", 30, "30s", func(n int) error {
			return channelWith(func(c *adapter.Config) { c.Lease = time.Duration(n) * time.Second })
		}},
		{"item id", 2400, "2400", func(n int) error { return store.Put(ctx, []mapping.Item{{ID: letters(n)}}) }},
		{"subscribed shape", 255, "255", func(n int) error { return store.SubscribeShapes(ctx, "fleet", letters(n)) }},
		{"ledger key", 1024, "1024", func(n int) error {
			return errorOf(ledger.CompareAndSwap(ctx, []thread.Swap{{Key: letters(n), New: []byte("1")}}))
		}},
		{"log name", 255, "255", func(n int) error {
			return errorOf(commitlog.NewLog(commitlog.LogConfig{Name: letters(n), Store: entries, Index: "i"}))
		}},
		{"log entity", 512, "512", func(n int) error {
			tx, err := db.BeginTx(ctx, nil)
			require.NoError(t, err)
			return errors.Join(log.Append(ctx, tx, commitlog.Entry{Entity: letters(n), Body: []byte("{}")}), tx.Rollback())
		}},
		{"log chunk", 10_000, "10000", func(n int) error {
			return errorOf(commitlog.NewJob(commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: sink.Config{Transport: noServer{}}, ChunkSize: n}))
		}},
		{"ends of links", 10_000, "10000", func(n int) error {
			if err := firstError(links.Between(ctx, linkindex.Ends{SourceIDs: make([]string, n), TargetIDs: []string{"a"}})); !errors.Is(err, errSent) {
				return err
			}
			return nil
		}},
	} {
		t.Run(limit.name, func(t *testing.T) {
			require.NoError(t, limit.try(limit.most))
			for _, size := range []int{limit.most + 1, limit.most * 50} {
				var err error
				require.Less(t, allocated(func() { err = limit.try(size) }), int64(32*mebibyte), size)
				require.ErrorContains(t, err, limit.says)
				require.Less(t, len(err.Error()), 1000, "the error repeats the input")
			}
		})
	}
}

func TestSmallInputThatWouldGrowHugeIsRefusedBeforeItDoes(t *testing.T) {
	var gaps mapping.Object
	for n := range 1000 {
		gaps = append(gaps, mapping.Member{Name: "a{" + strconv.Itoa(n) + "}{999999}", Value: []byte("1")})
	}
	var err error
	require.Less(t, allocated(func() { _, err = mapping.Unflatten(gaps) }), int64(8*mebibyte))
	require.ErrorIs(t, err, eserr.ErrTooLarge)
}

func TestLinesThatEachOpenABracketAreNotReadOverAndOver(t *testing.T) {
	var failures []string
	for record, err := range records.Read(strings.NewReader(strings.Repeat("{\"a\":\n", 500)+"?\n{}\n"), records.ReadOptions{}) {
		require.NoError(t, err)
		if record.Err != nil {
			failures = append(failures, record.Err.Error())
		} else {
			require.Equal(t, 502, record.Line)
		}
	}
	require.Len(t, failures, 10)
	require.Contains(t, failures[8], "skipped to the end of line 500")
}

func TestAValueIsNotCopiedForEachListAroundIt(t *testing.T) {
	value := []byte(nested("[", `"`+letters(64<<10)+`",[],null`, "]", 999))
	var (
		form json.RawMessage
		err  error
	)
	require.Less(t, allocated(func() { form, err = mapping.Text.Comparable(value) }), int64(4*mebibyte))
	require.NoError(t, err)
	require.Equal(t, string(value), string(form))
}

func readEndlessReply(ctx context.Context, limit int64) error {
	reader, err := source.NewReader(source.Config{Transport: endlessReplies{}, MaxReplyBytes: limit})
	if err != nil {
		return err
	}
	return errorOf(reader.Count(ctx, source.Request{Indices: []string{"ships"}}))
}

func TestAnEndlessReplyEndsAtItsLimit(t *testing.T) {
	var err error
	require.Less(t, allocated(func() { err = readEndlessReply(t.Context(), mebibyte) }), int64(16*mebibyte))
	require.ErrorIs(t, err, eserr.ErrTooLarge)
}

func TestAScrollHasAtMost1024Slices(t *testing.T) {
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, http.MethodPut, index, "")
	src, err := source.NewBuilder[source.Hit]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return server, nil }).
		SearchRequestFn(func() source.Request { return source.Request{Indices: []string{index}} }).
		MapToItemFn(func(hit source.Hit) (source.Hit, error) { return hit, nil }).
		EnableScroll().EnableSlicing().Parallelism(1025).Build()
	if err == nil {
		err = firstError(src.All(t.Context()))
	}
	require.ErrorContains(t, err, "1024")
}
