package sink_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
)

const idFromSKU = `{"set":{"field":"_id","value":"{{sku}}"}}`

// pipe makes the index, with a default pipeline of the processors.
func (r *rig) pipe(processors string) {
	r.Helper()
	servertest.MakePipeline(r, r.Server, r.Index, processors)
	r.Do("PUT", "/"+r.Index, `{"settings":{"default_pipeline":"`+r.Index+`"}}`)
}

func TestPipelineGivesTwoDocumentsOneID(t *testing.T) {
	for name, mode := range map[string]sink.ReadBack{"always": sink.ReadBackAlways, "resent": sink.ReadBackResent, "never": sink.ReadBackNever} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sink.Config{ReadBack: mode})
			r.pipe(idFromSKU)
			results := r.write(r.act(sink.Create, "", `{"n":1,"sku":"a"}`), r.act(sink.Create, "", `{"n":2,"sku":"a"}`),
				r.act(sink.Create, "own", `{"n":3,"sku":"a"}`))
			assert.Equal(t, "created failed failed", outcomes(results))
			for _, result := range results[1:] {
				require.ErrorIs(t, result.Err, eserr.ErrConflict)
				assert.True(t, result.BadItem)
			}
			assert.Equal(t, []string{"a", "a", "a"}, []string{results[0].ID, results[1].ID, results[2].ID})
			assert.JSONEq(t, `{"n":1,"sku":"a"}`, r.Stored()["a"])
		})
	}
}

func TestIndexWithoutAnIDReplacesWhatThePipelineNames(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.pipe(idFromSKU)
	results := r.write(r.doc("", `{"n":1,"sku":"a"}`), r.doc("", `{"sku":"b"}`), r.doc("", `{"n":2,"sku":"a"}`), r.doc("", `{"n":3,"sku":"a"}`))
	assert.Equal(t, "created created updated updated", outcomes(results))
	assert.JSONEq(t, `{"n":3,"sku":"a"}`, r.Stored()["a"])
}

func TestResendUnderAnIDMadeFromOursIsStoredOnce(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.pipe(`{"set":{"field":"_id","value":"shop-{{_id}}"}}`)
	r.OnFirstBulk((*faultproxy.Call).Swallow)
	results := r.write(r.doc("", `{}`), r.act(sink.Create, "", `{}`))
	assert.Equal(t, "updated created", outcomes(results))
	assert.Equal(t, map[string]string{results[0].ID: `{}`, results[1].ID: `{}`}, r.Stored())
}

func TestIgnoreExistingCoversOnlyTheItemsOwnID(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.pipe(idFromSKU)
	var items []sink.Item
	for n, id := range []string{"first", "other", "a", ""} {
		items = append(items, r.act(sink.Create, id, `{"n":`+strconv.Itoa(n)+`,"sku":"a"}`))
		items[n].IgnoreExisting = true
	}
	assert.Equal(t, "created failed noop noop", outcomes(r.write(items...)))
}

func TestResendIsRecognisedWhereThePipelinePutIt(t *testing.T) {
	r := newRig(t, sink.Config{ReadBack: sink.ReadBackResent})
	r.pipe(idFromSKU + `,{"set":{"field":"_index","value":"` + r.Index + `-{{sku}}"}}`)
	r.OnFirstBulk((*faultproxy.Call).Swallow)
	results := r.write(r.act(sink.Create, "", `{"n":1,"sku":"a"}`), r.act(sink.Create, "own", `{"sku":"b"}`), r.act(sink.Create, "", `{"n":2,"sku":"a"}`))
	assert.Equal(t, "created created failed", outcomes(results))
	for i, sku := range []string{"a", "b", "a"} {
		assert.Equal(t, []string{r.Index + "-" + sku, sku}, []string{results[i].Index, results[i].ID})
	}
	assert.Empty(t, r.Stored())
}

func TestConflictsKeepTheirPlacesWhenAPipelineTradesIDs(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.pipe(idFromSKU)
	r.write(r.doc("", `{"sku":"a"}`), r.doc("", `{"sku":"b"}`))
	results := r.write(r.act(sink.Create, "b", `{"sku":"a"}`), r.act(sink.Create, "a", `{"n":1,"sku":"b"}`))
	assert.Equal(t, "already_applied failed", outcomes(results))
	assert.Equal(t, []string{"a", "b"}, []string{results[0].ID, results[1].ID})
}

func TestWriteThatWasPutOffIsNotSupersededByOneThatLandedElsewhere(t *testing.T) {
	for name, skus := range map[string][]string{"two documents": {"a", "b"}, "one document": {"b", "b"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sink.Config{})
			r.pipe(idFromSKU)
			r.OnFirstBulk(func(call *faultproxy.Call) { putOff(call, func(position int) bool { return position == 0 }) })
			var items []sink.Item
			want := map[string]string{}
			for n, sku := range skus {
				want[sku] = `{"n":` + strconv.Itoa(n) + `,"sku":"` + sku + `"}`
				items = append(items, r.doc("same", want[sku]))
			}
			assert.NotContains(t, outcomes(r.write(items...)), "failed")
			stored := r.Stored()
			require.Len(t, stored, len(want))
			for id := range want {
				assert.JSONEq(t, want[id], stored[id])
			}
		})
	}
}

func TestReplyWithoutAnIDKeepsTheItems(t *testing.T) {
	client := newClient(t, sink.Config{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
		return respond(200, `{"items":[{"index":{"_id":null,"status":400,"error":{"type":"mapper_parsing_exception"}}}]}`)
	})})
	assert.Equal(t, "a", client.Write(t.Context(), anyDoc("a"))[0].ID)
}
