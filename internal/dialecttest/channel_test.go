package dialecttest_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
)

type counts = adapter.Counts

// posed is a thread, and the real server posing as a release. In its texts, @ stands for its prefix of index names.
type posed struct {
	t      *testing.T
	server *estest.Server
	// proxy is the library's way in, and setUp the test's own.
	proxy, setUp *faultproxy.Proxy
	hook         faultproxy.Hook
	prefix       string
	store        *threadtest.Store
}

var releases = []dialecttest.Release{dialecttest.V92, dialecttest.V9, dialecttest.Serverless}

// pose also checks, when the test ends, every request that the library sent.
func pose(t *testing.T, release dialecttest.Release) *posed {
	t.Parallel()
	server := estest.Start(t)
	hook := dialecttest.Hook(t, server, release)
	p := &posed{
		t: t, server: server, hook: hook, prefix: server.IndexName(t) + "-", store: threadtest.NewStore(),
		proxy: faultproxy.Start(t, server.URL(), hook), setUp: faultproxy.Start(t, server.URL(), hook),
	}
	if check := checkerFor(t, release); check != nil {
		t.Cleanup(func() {
			for _, request := range p.proxy.Requests() {
				require.NoError(t, check(request), "%s %s %s", request.Method, request.Path, request.Body)
			}
		})
	}
	return p
}

func (p *posed) x(text string) string { return strings.ReplaceAll(text, "@", p.prefix) }

// asFixture marks requests as estest does, so that the audit of the suite does not take them for the library's.
type asFixture struct{ *faultproxy.Proxy }

func (f asFixture) Perform(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "estest")
	return f.Proxy.Perform(request)
}

func (p *posed) send(method, path, body string) (string, error) {
	path, query, _ := strings.Cut(p.x(path), "?")
	request := wire.Raw{Method: method, Path: path, Query: parseQuery(p.t, query)}
	if body != "" {
		request.Body = []byte(p.x(body))
	}
	reply, err := (&wire.Client{Transport: asFixture{p.setUp}}).Send(p.t.Context(), "set up", request, nil)
	return string(reply.Body), err
}

func (p *posed) do(method, path, body string) string {
	p.t.Helper()
	reply, err := p.send(method, path, body)
	require.NoError(p.t, err)
	return reply
}

// stored reads a document from the server itself, where nothing is left out.
func (p *posed) stored(index, id string) string {
	return string(p.server.Do(p.t, http.MethodGet, p.x(index)+"/_source/"+id, ""))
}

func (p *posed) id(index, id string) string {
	return mapping.PublishedID("fleet", mapping.Locator{Index: p.x(index), ID: id})
}

func (p *posed) item(id string) mapping.Item {
	p.t.Helper()
	item, err := p.store.Get(p.t.Context(), id)
	require.NoError(p.t, err)
	return item
}

func (p *posed) edit(id, properties string) {
	item := p.item(id)
	item.Properties = json.RawMessage(properties)
	require.NoError(p.t, p.store.Put(p.t.Context(), []mapping.Item{item}))
}

func (p *posed) channel(indices string) *adapter.Channel {
	listed, err := mapping.ParseIndices(p.x(indices))
	require.NoError(p.t, err)
	channel, err := adapter.New(adapter.Config{
		Name: "fleet", Transport: p.proxy, Thread: p.store.Channel("fleet"), Ledger: threadtest.NewLedger(), Indices: listed,
		ControlIndex: p.x("@control"), RelationsIndex: p.x("@relations"),
		BatchSize: 2, RetryDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(p.t, err)
	return channel
}

// expect gives a judge of an operation's result, which wants these counts of records and of links.
func (p *posed) expect(records, links counts) func(adapter.Report, error) adapter.Report {
	return func(report adapter.Report, err error) adapter.Report {
		p.t.Helper()
		require.NoError(p.t, err, "%q", report.Failures)
		require.Equal(p.t, []counts{records, links}, []counts{report.Counts, report.Links}, "%q", report.Warnings)
		return report
	}
}

// fill stores {"n":0} and up under the ids 0 and up, each with the members in more.
func (p *posed) fill(index string, count int, more string) {
	var body strings.Builder
	for n := range count {
		fmt.Fprintf(&body, "{\"index\":{\"_index\":%q,\"_id\":\"%d\"}}\n{\"n\":%[2]d%s}\n", index, n, more)
	}
	require.Contains(p.t, p.do(http.MethodPost, "/_bulk", body.String()), `"errors":false`)
}

var (
	publish = adapter.PublishOptions{}
	hard    = adapter.RefreshOptions{}
	soft    = adapter.RefreshOptions{Soft: true}
	verify  = adapter.VerifyOptions{}
	none    = counts{}
)

func TestEveryOperationOnEveryRelease(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		t.Run(release.String(), func(t *testing.T) {
			p, ctx := pose(t, release), t.Context()
			p.server.Do(t, http.MethodPut, p.x("@ships"), `{"settings":{"number_of_shards":2}}`)
			p.fill("@ships", 5, "")
			fleet := p.channel("@ships:starship")
			p.expect(counts{Created: 5}, none)(fleet.Publish(ctx, publish))

			bolt := mapping.Item{ID: "bolt", Shapes: []string{p.x("@part")}, Properties: []byte(`{"m":1.10}`), Owner: "plm"}
			uses := mapping.Link{Source: p.id("@ships", "0"), Name: "Uses", Target: "bolt"}
			require.NoError(t, p.store.Put(ctx, []mapping.Item{bolt}, uses, mapping.Link{Source: "bolt", Name: "Fits", Target: uses.Source}))
			require.NoError(t, p.store.SubscribeShapes(ctx, "fleet", p.x("@part")))
			p.edit(p.id("@ships", "1"), `{"n":9007199254740993}`)
			p.do(http.MethodPut, "/@ships/_doc/2", `{"n":20}`)
			p.expect(counts{Created: 1, Updated: 1, Skipped: 1, Unchanged: 3}, counts{Created: 2})(fleet.Refresh(ctx, soft))
			assert.Equal(t, `{"m":1.10}`, p.stored("@part", "bolt"))
			assert.Equal(t, `{"n":9007199254740993}`, p.stored("@ships", "1"))
			p.expect(counts{InSync: 5, Different: 1}, counts{InSync: 2})(fleet.Verify(ctx, verify))

			p.do(http.MethodDelete, "/@ships/_doc/3", "")
			p.do(http.MethodPut, "/@part/_doc/bolt", `{"m":2}`)
			p.do(http.MethodPut, "/@relations/_doc/by-hand",
				`{"sourceLocator":{"index":"@ships","elasticsearchId":"1"},"relationExternalName":"Escorts","targetLocator":{"index":"@ships","elasticsearchId":"2"}}`)
			p.expect(counts{Updated: 2, Deleted: 1, Unchanged: 3}, counts{Created: 1, Unchanged: 2})(fleet.Publish(ctx, publish))
			assert.Equal(t, `{"m":2}`, string(p.item("bolt").Properties))

			p.do(http.MethodPut, "/@ships/_doc/4", `{"n":40}`)
			require.NoError(t, p.store.Unlink(ctx, uses))
			report := p.expect(counts{Updated: 1, Unchanged: 4}, counts{Deleted: 1, Unchanged: 2})(fleet.Refresh(ctx, hard))
			assert.Equal(t, release.Serverless, report.FullReason != "", "only serverless has no change feed: %s", report.FullReason)
			assert.Equal(t, `{"n":4}`, p.stored("@ships", "4"))

			require.NoError(t, p.store.UnsubscribeShapes(ctx, "fleet", p.x("@part")))
			p.expect(counts{Deleted: 1}, counts{Deleted: 1})(fleet.Reset(ctx, adapter.ResetOptions{}))
			p.expect(counts{InSync: 4}, counts{InSync: 1})(fleet.Verify(ctx, verify))
			assert.Contains(t, p.do(http.MethodGet, "/@part,@control/_count", ""), `"count":0`)
		})
	}
}

func TestWithoutSequenceNumbersChangesAreFoundByContentAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	for _, release := range []dialecttest.Release{dialecttest.V9, dialecttest.Serverless} {
		t.Run(release.String(), func(t *testing.T) {
			p, ctx := pose(t, release), t.Context()
			p.do(http.MethodPut, "/@ships", `{"settings":{"index.disable_sequence_numbers":true}}`)
			p.fill("@ships", 5, "")
			fleet := p.channel("@ships:starship")
			p.expect(counts{Created: 5}, none)(fleet.Publish(ctx, publish))
			_, err := p.send(http.MethodPost, "/@ships/_search", `{"sort":["_seq_no"]}`)
			require.ErrorContains(t, err, "sequence numbers are disabled")

			p.do(http.MethodPut, "/@ships/_doc/1", `{"n":10}`)
			p.do(http.MethodDelete, "/@ships/_doc/2", "")
			p.expect(counts{InSync: 3, Different: 1, OnlyInThread: 1}, none)(fleet.Verify(ctx, verify))
			report := p.expect(counts{Updated: 1, Deleted: 1, Unchanged: 3}, none)(fleet.Publish(ctx, publish))
			assert.NotEmpty(t, report.FullReason)

			p.edit(p.id("@ships", "0"), `{"n":7}`)
			require.NoError(t, p.store.Delete(ctx, p.id("@ships", "3")))
			for _, options := range []adapter.RefreshOptions{soft, hard} {
				report, err = fleet.Refresh(ctx, options)
				assert.Equal(t, counts{Failed: 2, Unchanged: 2}, report.Counts, "%v", err)
				assert.Contains(t, fmt.Sprint(report.Failures), "sequence numbers are off")
			}
			assert.Equal(t, `{"n":0}`, p.stored("@ships", "0"))
			assert.Equal(t, `{"n":3}`, p.stored("@ships", "3"))
			p.expect(none, none)(fleet.Reset(ctx, adapter.ResetOptions{All: true}))
		})
	}
}
