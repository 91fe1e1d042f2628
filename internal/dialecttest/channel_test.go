package dialecttest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
)

type counts = adapter.Counts

// posed is a world whose server poses as a release.
type posed struct {
	*testworld.World
	// setUp is the test's own way to the posing server.
	setUp *faultproxy.Proxy
	hook  faultproxy.Hook
}

var releases = []dialecttest.Release{dialecttest.V92, dialecttest.V9, dialecttest.Serverless}

// pose also checks, when the test ends, every request that the library sent.
func pose(t *testing.T, release dialecttest.Release) *posed {
	t.Parallel()
	p := &posed{World: testworld.New(t)}
	p.hook = dialecttest.Hook(t, p.Server, release)
	p.Proxy.SetHook(p.hook)
	p.setUp = faultproxy.Start(t, p.Server.URL(), p.hook)
	if check := checkerFor(t, release); check != nil {
		t.Cleanup(func() {
			for _, request := range p.Proxy.Requests() {
				require.NoError(t, check(request), "%s %s %s", request.Method, request.Path, request.Body)
			}
		})
	}
	return p
}

// asFixture marks requests as estest does, so that the audit of the suite does not take them for the library's.
type asFixture struct{ *faultproxy.Proxy }

func (f asFixture) Perform(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "estest")
	return f.Proxy.Perform(request)
}

func (p *posed) send(method, path, body string) (string, error) {
	path, query, _ := strings.Cut(p.Expand(path), "?")
	request := wire.Raw{Method: method, Path: path, Query: parseQuery(p, query)}
	if body != "" {
		request.Body = []byte(p.Expand(body))
	}
	reply, err := (&wire.Client{Transport: asFixture{p.setUp}}).Send(p.Context(), "set up", request, nil)
	return string(reply.Body), err
}

func (p *posed) do(method, path, body string) string {
	p.Helper()
	reply, err := p.send(method, path, body)
	require.NoError(p, err)
	return reply
}

func (p *posed) channel(indices string) *adapter.Channel {
	return p.Channel("fleet", indices, func(config *adapter.Config) { config.BatchSize = 2 }).Channel
}

// expect gives a judge of an operation's result, which wants these counts of records and of links.
func (p *posed) expect(records, links counts) func(adapter.Report, error) adapter.Report {
	return func(report adapter.Report, err error) adapter.Report {
		p.Helper()
		require.NoError(p, err, "%q", report.Failures)
		require.Equal(p, []counts{records, links}, []counts{report.Counts, report.Links}, "%q", report.Warnings)
		return report
	}
}

// fill stores {"n":0} and up under the ids 0 and up, each with the members in more.
func (p *posed) fill(index string, count int, more string) {
	var body strings.Builder
	for n := range count {
		fmt.Fprintf(&body, "{\"index\":{\"_index\":%q,\"_id\":\"%d\"}}\n{\"n\":%[2]d%s}\n", index, n, more)
	}
	require.Contains(p, p.do(http.MethodPost, "/_bulk", body.String()), `"errors":false`)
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
			p.Server.Do(t, http.MethodPut, p.Expand("@ships"), `{"settings":{"number_of_shards":2}}`)
			p.fill("@ships", 5, "")
			fleet := p.channel("@ships:starship")
			p.expect(counts{Created: 5}, none)(fleet.Publish(ctx, publish))

			bolt := mapping.Item{ID: "bolt", Shapes: []string{p.Expand("@part")}, Properties: []byte(`{"m":1.10}`), Owner: "plm"}
			uses := mapping.Link{Source: p.ID("@ships/0"), Name: "Uses", Target: "bolt"}
			require.NoError(t, p.Store.Put(ctx, []mapping.Item{bolt}, uses, mapping.Link{Source: "bolt", Name: "Fits", Target: uses.Source}))
			require.NoError(t, p.Store.SubscribeShapes(ctx, "fleet", p.Expand("@part")))
			p.Edit(p.ID("@ships/1"), `{"n":9007199254740993}`)
			p.do(http.MethodPut, "/@ships/_doc/2", `{"n":20}`)
			p.expect(counts{Created: 1, Updated: 1, Skipped: 1, Unchanged: 3}, counts{Created: 2})(fleet.Refresh(ctx, soft))
			assert.Equal(t, `{"m":1.10}`, p.Source("@part/bolt"))
			assert.Equal(t, `{"n":9007199254740993}`, p.Source("@ships/1"))
			p.expect(counts{InSync: 5, Different: 1}, counts{InSync: 2})(fleet.Verify(ctx, verify))

			p.do(http.MethodDelete, "/@ships/_doc/3", "")
			p.do(http.MethodPut, "/@part/_doc/bolt", `{"m":2}`)
			p.do(http.MethodPut, "/@relations/_doc/by-hand",
				`{"sourceLocator":{"index":"@ships","elasticsearchId":"1"},"relationExternalName":"Escorts","targetLocator":{"index":"@ships","elasticsearchId":"2"}}`)
			p.expect(counts{Updated: 2, Deleted: 1, Unchanged: 3}, counts{Created: 1, Unchanged: 2})(fleet.Publish(ctx, publish))
			assert.Equal(t, `{"m":2}`, string(p.Item("bolt").Properties))

			p.do(http.MethodPut, "/@ships/_doc/4", `{"n":40}`)
			require.NoError(t, p.Store.Unlink(ctx, uses))
			report := p.expect(counts{Updated: 1, Unchanged: 4}, counts{Deleted: 1, Unchanged: 2})(fleet.Refresh(ctx, hard))
			assert.Equal(t, release.Serverless, report.FullReason != "", "only serverless has no change feed: %s", report.FullReason)
			assert.Equal(t, `{"n":4}`, p.Source("@ships/4"))

			require.NoError(t, p.Store.UnsubscribeShapes(ctx, "fleet", p.Expand("@part")))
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

			p.Edit(p.ID("@ships/0"), `{"n":7}`)
			require.NoError(t, p.Store.Delete(ctx, p.ID("@ships/3")))
			for _, options := range []adapter.RefreshOptions{soft, hard} {
				report, err = fleet.Refresh(ctx, options)
				assert.Equal(t, counts{Failed: 2, Unchanged: 2}, report.Counts, "%v", err)
				assert.Contains(t, fmt.Sprint(report.Failures), "sequence numbers are off")
			}
			assert.Equal(t, `{"n":0}`, p.Source("@ships/0"))
			assert.Equal(t, `{"n":3}`, p.Source("@ships/3"))
			p.expect(none, none)(fleet.Reset(ctx, adapter.ResetOptions{All: true}))
		})
	}
}
