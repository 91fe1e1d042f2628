package commitlog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink/commitlog"
)

// pipe makes the index anew, with a default pipeline that sets a field of the documents with a "to".
func (r *rig) pipe(field, value string) {
	servertest.MakePipeline(r, r.Server, r.Index, `{"set":{"if":"ctx.to != null","field":"`+field+`","value":"`+value+`"}}`)
	r.Do("DELETE", "/"+r.Index, "")
	r.Do("PUT", "/"+r.Index, `{"settings":{"number_of_shards":2,"default_pipeline":"`+r.Index+`"}}`)
}

func TestHistoryParksAnEntryWhoseIDAPipelineGaveToAnother(t *testing.T) {
	onRigs(t, commitlog.History, func(r *rig) {
		r.pipe("_id", "{{to}}")
		r.Proxy.SetHook(func(call *faultproxy.Call) { call.Forward(); call.Forward() })
		r.deliver(put("a", `{"to":"x","v":1}`), put("a", `{"to":"x","v":2}`))
		assert.JSONEq(r, `{"to":"x","v":1}`, r.Stored()["x"])
		parked := r.parked()
		require.Len(r, parked, 1)
		assert.JSONEq(r, `{"to":"x","v":2}`, string(parked[0].Body))
	})
}

func TestLatestParksAnEntryThatAPipelineMoves(t *testing.T) {
	for _, field := range []string{"_id", "_index", "_routing"} {
		t.Run(field, func(t *testing.T) {
			onRigs(t, commitlog.Latest, func(r *rig) {
				r.pipe(field, "{{to}}")
				to := "b" // Another shard than that of "a".
				if field == "_index" {
					to = r.Index + "-moved"
				}
				r.deliver(put("a", `{"to":"`+to+`"}`), put("stays", `{}`))
				parked := r.parked()
				require.Len(r, parked, 1)
				assert.Equal(r, "a", parked[0].Entity)
				assert.Contains(r, parked[0].Reason, "pipeline")
				assert.Equal(r, 1, r.rows())
			})
		})
	}
}

func TestLatestParksAnUpdateThatAPipelineRenames(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		r.pipe("_id", "{{to}}")
		r.deliver(put("a", `{}`))
		r.deliver(put("a", `{"to":"b"}`))
		assert.Len(r, r.parked(), 1)
		assert.Equal(r, map[string]string{"a": `{}`}, r.Stored())
	})
}
