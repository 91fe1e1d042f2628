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
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
)

const vectorMapping = `{"mappings":{"properties":{"v":{"type":"dense_vector","dims":2},"about":{"type":"semantic_text"}}}}`

// onEachRelease also runs a test for a user who may not ask the server what it is.
func onEachRelease(t *testing.T, test func(t *testing.T, p *posed)) {
	t.Parallel()
	for _, release := range releases {
		t.Run(release.String(), func(t *testing.T) { test(t, pose(t, release)) })
	}
	t.Run("no cluster privilege", func(t *testing.T) {
		p := pose(t, dialecttest.V92)
		p.Proxy.SetHook(func(c *faultproxy.Call) {
			if c.Path == "/" {
				c.Answer(http.StatusForbidden, `{"error":{"type":"security_exception"}}`)
				return
			}
			p.hook(c)
		})
		test(t, p)
	})
}

func TestVectorsSurviveARefresh(t *testing.T) {
	onEachRelease(t, func(t *testing.T, p *posed) {
		ctx := t.Context()
		p.do(http.MethodPut, "/@ships", vectorMapping)
		p.fill("@ships", 3, `,"v":[1.5,2]`)
		fleet, first := p.channel("@ships:starship"), p.ID("@ships/0")
		p.expect(counts{Created: 3}, none)(fleet.Publish(ctx, publish))
		require.NotContains(t, p.do(http.MethodGet, "/@ships/_search", ""), `"v":`)
		require.Contains(t, p.do(http.MethodPost, "/@ships/_search", `{"_source":{"exclude_vectors":false}}`), "_inference_fields")
		assert.Equal(t, `{"n":0,"v":[1.5,2]}`, string(p.Item(first).Properties))
		// A run limited to ids gets its documents, where a whole one searches.
		p.expect(counts{InSync: 1}, none)(fleet.Verify(ctx, adapter.VerifyOptions{Options: adapter.Options{IDs: []string{first}}}))

		p.Edit(first, `{"n":7,"v":[1.5,2]}`)
		p.expect(counts{Updated: 1, Unchanged: 2}, none)(fleet.Refresh(ctx, hard))
		assert.Equal(t, `{"n":7,"v":[1.5,2]}`, p.Source("@ships/0"))
		p.expect(counts{InSync: 3}, none)(fleet.Verify(ctx, verify))
	})
}

func TestTheServersRoundingOfAVectorIsNoEdit(t *testing.T) {
	onEachRelease(t, func(t *testing.T, p *posed) {
		ctx := t.Context()
		p.do(http.MethodPut, "/@ships", vectorMapping)
		p.fill("@ships", 1, `,"v":[1.5,2]`)
		fleet, id := p.channel("@ships:starship"), p.ID("@ships/0")
		p.expect(counts{Created: 1}, none)(fleet.Publish(ctx, publish))
		atRest := func(properties string) {
			t.Helper()
			p.expect(counts{InSync: 1}, none)(fleet.Verify(ctx, verify))
			p.expect(counts{Unchanged: 1}, none)(fleet.Publish(ctx, adapter.PublishOptions{Full: true}))
			p.expect(counts{Unchanged: 1}, none)(fleet.Refresh(ctx, adapter.RefreshOptions{Full: true}))
			assert.Equal(t, properties, string(p.Item(id).Properties))
		}

		p.Edit(id, `{"n":0,"v":[0.123456789012,2]}`)
		p.expect(counts{Updated: 1}, none)(fleet.Refresh(ctx, soft))
		require.Contains(t, p.do(http.MethodPost, "/_mget?_source_exclude_vectors=false", `{"docs":[{"_index":"@ships","_id":"0"}]}`), "[0.12345679,2]")
		atRest(`{"n":0,"v":[0.123456789012,2]}`)

		// Each side changes another field, and then the item's vector is the only one that has moved.
		p.do(http.MethodPut, "/@ships/_doc/0?refresh", `{"n":1,"v":[0.12345679,2]}`)
		p.Edit(id, `{"n":0,"v":[0.987654321098,2]}`)
		p.expect(counts{Updated: 1}, none)(fleet.Publish(ctx, publish))
		p.expect(counts{Updated: 1}, none)(fleet.Refresh(ctx, soft))
		atRest(`{"n":1,"v":[0.987654321098,2]}`)

		p.Edit(id, `{"n":2,"v":[0.987654321098,2]}`)
		p.expect(counts{Updated: 1}, none)(fleet.Refresh(ctx, soft))
		atRest(`{"n":2,"v":[0.987654321098,2]}`)

		// The smallest real edit is still one.
		p.do(http.MethodPut, "/@ships/_doc/0?refresh", `{"n":2,"v":[0.9876544,2]}`)
		p.expect(counts{Different: 1}, none)(fleet.Verify(ctx, verify))
		p.expect(counts{Updated: 1}, none)(fleet.Publish(ctx, publish))
		atRest(`{"n":2,"v":[0.9876544,2]}`)
	})
}

// withEditedVector has published one document, and given its item a vector that the server will round.
func withEditedVector(t *testing.T) (p *posed, fleet *adapter.Channel, id string) {
	p = pose(t, dialecttest.V92)
	p.do(http.MethodPut, "/@ships", vectorMapping)
	p.fill("@ships", 1, `,"v":[1.5,2]`)
	fleet, id = p.channel("@ships:starship"), p.ID("@ships/0")
	p.expect(counts{Created: 1}, none)(fleet.Publish(t.Context(), publish))
	p.Edit(id, `{"n":0,"v":[0.123456789012,2]}`)
	return p, fleet, id
}

func TestAVectorThatIsSentTwiceIsNoConflict(t *testing.T) {
	p, fleet, _ := withEditedVector(t)
	p.Proxy.SetHook(func(c *faultproxy.Call) {
		if c.Is("", "/_bulk") {
			c.Forward()
		}
		p.hook(c)
	})
	p.expect(counts{Updated: 1}, none)(fleet.Refresh(t.Context(), soft))
	p.expect(counts{InSync: 1}, none)(fleet.Verify(t.Context(), verify))
}

func TestAnEditRightAfterAWriteCostsNoVectorItsDigits(t *testing.T) {
	p, fleet, id := withEditedVector(t)
	p.Proxy.SetHook(func(c *faultproxy.Call) {
		if p.hook(c); c.Is("", "/_bulk") {
			p.do(http.MethodPut, "/@ships/_doc/0?refresh", `{"n":5,"v":[0.12345679,2]}`)
		}
	})
	p.expect(counts{Updated: 1}, none)(fleet.Refresh(t.Context(), soft))
	p.expect(counts{Updated: 1}, none)(fleet.Publish(t.Context(), publish))
	assert.Equal(t, `{"n":5,"v":[0.123456789012,2]}`, string(p.Item(id).Properties))
}

func TestOverwritingAnItemWithARoundedVectorLeavesNoConflict(t *testing.T) {
	p, fleet, id := withEditedVector(t)
	p.expect(counts{Updated: 1}, none)(fleet.Refresh(t.Context(), soft))
	p.Edit(id, `{"n":0,"v":[9,2]}`)
	p.expect(counts{Updated: 1}, none)(fleet.Publish(t.Context(), adapter.PublishOptions{Overwrite: true}))
	p.do(http.MethodPut, "/@ships/_doc/0?refresh", `{"n":0,"v":[5,2]}`)
	p.expect(counts{Updated: 1}, none)(fleet.Publish(t.Context(), publish))
}

func TestAVectorThatTheServerMapsByItselfSurvives(t *testing.T) {
	onEachRelease(t, func(t *testing.T, p *posed) {
		ctx := t.Context()
		properties := fmt.Sprintf(`{"v":[%s1.5]}`, strings.Repeat("0.123456789012,", 127))
		require.NoError(t, p.Store.Put(ctx, []mapping.Item{{ID: "bolt", Shapes: []string{p.Expand("@part")}, Properties: []byte(properties), Owner: "plm"}}))
		require.NoError(t, p.Store.SubscribeShapes(ctx, "fleet", p.Expand("@part")))
		fleet := p.channel("")
		p.expect(counts{Created: 1}, none)(fleet.Refresh(ctx, hard))
		require.Contains(t, p.do(http.MethodGet, "/@part/_mapping", ""), "dense_vector")
		p.expect(counts{InSync: 1}, none)(fleet.Verify(ctx, verify))
		p.expect(counts{Unchanged: 1}, none)(fleet.Refresh(ctx, adapter.RefreshOptions{Full: true}))
		assert.Equal(t, properties, p.Source("@part/bolt"))
	})
}

func TestSyntheticSourceIsSeenThoughNamedDefaultsAreWrong(t *testing.T) {
	p := pose(t, dialecttest.V92)
	p.do(http.MethodPut, "/@logs", `{"settings":{"index.mode":"logsdb"}}`)
	require.Contains(t, p.do(http.MethodGet, "/@logs/_settings/index.mapping.source.mode?include_defaults=true&flat_settings=true", ""), "STORED")
	target, err := catalog.Resolve(t.Context(), &wire.Client{Transport: p.Proxy}, p.Expand("@logs"))
	require.NoError(t, err)
	assert.True(t, target.Indices[0].SourceSynthetic)
}
