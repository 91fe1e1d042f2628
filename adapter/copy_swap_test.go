package adapter_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
)

// application writes and deletes through an alias, and remembers what was acknowledged.
type application struct {
	acknowledged sources
	refused      int
	stop         func()
}

func (w *world) startApplication(alias string, documents int) *application {
	ctx, cancel := context.WithCancel(w.Context())
	var writer sync.WaitGroup
	a := &application{acknowledged: w.Documents(alias), stop: func() { cancel(); writer.Wait() }}
	w.Cleanup(a.stop)
	random := rand.New(rand.NewPCG(3, 4))
	writer.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			id, method, source := strconv.Itoa(random.IntN(documents)), http.MethodPut, fmt.Sprintf(`{"n":%d}`, n)
			if n%8 == 0 {
				method, source = http.MethodDelete, ""
			}
			switch status := w.statusOf(method, "/"+alias+"/_doc/"+id, source); {
			case status == http.StatusForbidden:
				a.refused++
			case source == "" && (status == http.StatusOK || status == http.StatusNotFound):
				delete(a.acknowledged, id)
			case assert.Less(w, status, http.StatusMultipleChoices):
				a.acknowledged[id] = source
			}
			time.Sleep(15 * time.Millisecond)
		}
	})
	return a
}

func (w *world) statusOf(method, path, body string) int {
	request, err := http.NewRequestWithContext(context.WithoutCancel(w.Context()), method, w.Expand(path), strings.NewReader(body))
	require.NoError(w, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := w.Server.Perform(request)
	require.NoError(w, err)
	require.NoError(w, response.Body.Close())
	return response.StatusCode
}

func TestASwapLosesNoAcknowledgedWriteWhereverItIsKilled(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v0", `{"aliases":{"@name":{},"@small":{"filter":{"range":{"n":{"lt":5}}}}},"settings":{"number_of_shards":2}}`)
	w.Fill("@v0", 100)

	steps, leftBlocked, refused := 1, 0, 0
	for more := true; more && !t.Failed(); steps += stride() {
		from, to := "@"+w.behind("@name")[0], fmt.Sprint("@v", steps)
		f, app := newFuse(w, steps), w.startApplication("@name", 300)
		options := adapter.CopyOptions{PairOptions: quickPair(), Ledger: f, Swap: w.Expand("@name")}
		options.BatchSize, options.Retry.Retries = 50, 0
		_, err := adapter.Copy(t.Context(), adapter.Endpoint{Transport: f, Index: w.Expand("@name")}, adapter.Endpoint{Index: w.Expand(to)}, options)
		if more = f.blown(); more {
			t.Logf("killed at step %d: %v", steps, f.last.Load())
			leftBlocked += strings.Count(w.definition("@name"), `"index.blocks.write":"true"`)
			f.endLease()
			err = w.copy("@name", to, adapter.CopyOptions{Swap: "@name"}).Err
		}
		app.stop()
		refused += app.refused
		require.NoError(t, err)
		require.Equal(t, app.acknowledged, w.Documents("@name"))
		require.Equal(t, []string{to[1:]}, w.behind("@name"))
		require.Equal(t, []string{to[1:]}, w.behind("@small"))
		require.Equal(t, http.StatusForbidden, w.statusOf(http.MethodPut, "/"+from+"/_doc/late", `{}`))
		w.Do(http.MethodDelete, "/"+from, "")
	}
	assert.Positive(t, leftBlocked)
	assert.Positive(t, refused)
}

func TestTheRunAfterAKillLiftsTheBlockEvenIfItDoesNotSwap(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}}}`)
	w.Fill("@a", 5)
	f := newFuse(w, 1000)
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPut, "_block") {
			f.left.Store(0)
		}
	})
	_, err := adapter.Copy(t.Context(), adapter.Endpoint{Transport: f, Index: w.Expand("@a")}, adapter.Endpoint{Index: w.Expand("@b")},
		adapter.CopyOptions{PairOptions: quickPair(), Ledger: f, Swap: w.Expand("@name")})
	require.ErrorContains(t, err, w.Expand(`PUT /@a/_settings {"index.blocks.write":null}`))
	require.Equal(t, http.StatusForbidden, w.statusOf(http.MethodPut, "/@name/_doc/1", `{}`))
	names, err := adapter.Channels(t.Context(), w.Ledger)
	require.NoError(t, err)
	assert.Contains(t, w.Channel(names[0], "").Status().Problems[0], "may be blocked")
	own := w.Ledger
	w.LoseLedger()
	require.ErrorContains(t, w.copy("@a", "@b", adapter.CopyOptions{Merge: true}).Err, "may be blocked")
	w.Ledger = own
	w.copy("@a", "@b").Is(counts{Unchanged: 5})
	w.Put("@name/1", `{}`)
}

func TestASwapThatFailsLiftsItsBlockAndMovesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		at, says string
		fault    func(*world, *faultproxy.Call)
	}{
		"a last write is refused":     {"_block", `document "late"`, func(w *world, _ *faultproxy.Call) { w.Put("@name/late", `{"n":"text"}`) }},
		"the target gains a document": {"_block", "has 5 documents", func(w *world, _ *faultproxy.Call) { w.Put("@b/stray", `{}`) }},
		"the block is lifted by hand": {"_mapping", "was lifted", func(w *world, _ *faultproxy.Call) {
			w.Do(http.MethodPut, "/@a/_settings", `{"index.blocks.write":null}`)
		}},
		"the aliases are refused": {"_aliases", "403", func(_ *world, call *faultproxy.Call) {
			if bytes.Contains(call.Body, []byte("must_exist")) {
				call.Answer(http.StatusForbidden, `{}`)
			}
		}},
		"the block lasts too long": {"_block", "--block-limit", func(_ *world, call *faultproxy.Call) { call.Forward(); call.Hang() }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}},"mappings":`+asKeyword+`}`)
			w.Fill("@a", 5)
			w.Proxy.SetHook(func(call *faultproxy.Call) {
				if call.Is("", test.at) {
					test.fault(w, call)
				}
			})
			options := adapter.CopyOptions{Swap: "@name", Schema: json.RawMessage(`{"mappings":` + asNumber + `}`)}
			if test.says == "--block-limit" {
				options.BlockLimit = time.Second
			}
			failed := w.copy("@a", "@b", options)
			require.ErrorContains(t, failed.Err, test.says)
			assert.Equal(t, []string{"a"}, w.behind("@name"))
			assert.NotRegexp(t, "succession|-swap-", w.definition("@b"))
			w.Put("@name/1", `{}`)
		})
	}
}

func TestASwapThatArrivesAfterTheBlockWasLiftedMovesNothing(t *testing.T) {
	for _, alias := range []string{"@name", "@a"} {
		t.Run(alias, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}}}`)
			w.Fill("@a", 5)
			late := make(chan []byte, 1)
			w.Proxy.SetHook(func(call *faultproxy.Call) {
				if bytes.Contains(call.Body, []byte("must_exist")) {
					late <- call.Body
					call.Answer(http.StatusBadRequest, `{}`)
				}
			})
			require.Error(t, w.copy("@a", "@b", adapter.CopyOptions{Swap: alias, TakeOver: true}).Err)
			require.Len(t, late, 1)
			w.Put("@name/after", `{}`)
			assert.Equal(t, http.StatusNotFound, w.statusOf(http.MethodPost, "/_aliases", string(<-late)))
			assert.Len(t, w.Documents("@name"), 6)
		})
	}
}

func TestATemplateCannotPutATargetBehindTheSourcesAlias(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/_index_template/@all", `{"index_patterns":["@v*"],"template":{"aliases":{"@name":{}}}}`)
	t.Cleanup(func() { w.Do(http.MethodDelete, "/_index_template/@all", "") })
	w.Fill("@v1", 5)
	killedOnceMade := newFuse(w, 2)
	_, err := adapter.Copy(t.Context(), adapter.Endpoint{Transport: killedOnceMade, Index: w.Expand("@name")}, adapter.Endpoint{Index: w.Expand("@v2")},
		adapter.CopyOptions{PairOptions: quickPair(), Ledger: killedOnceMade})
	require.ErrorIs(t, err, errKilled)
	require.Len(t, w.behind("@name"), 2)
	killedOnceMade.endLease()
	for _, target := range []string{"@v2", "@v3"} {
		w.copy("@name", target).Is(counts{Created: 5})
		assert.Equal(t, []string{"v1"}, w.behind("@name"))
	}
}

func TestNoCopyUndoesTheWritesAfterASwap(t *testing.T) {
	w := newWorld(t)
	w.Fill("@a", 5)
	takeOver := adapter.CopyOptions{Swap: "@a", TakeOver: true}
	w.copy("@a", "@b", takeOver).Is(counts{Created: 5, Unchanged: 5}).Quietly()
	assert.Equal(t, []string{"b"}, w.behind("@a"))
	w.copy("@a", "@b", takeOver).Is(counts{}).Says("already leads to")

	w.copy("@b", "@c", adapter.CopyOptions{Swap: "@a"}).Quietly()
	w.Put("@a/1", `{"n":100}`)
	require.ErrorContains(t, w.copy("@b", "@c").Err, "since a swap")
	w.LoseLedger()
	require.ErrorContains(t, w.copy("@b", "@c", adapter.CopyOptions{Merge: true}).Err, "has taken the place")
	assert.Equal(t, `{"n":100}`, w.Source("@a/1"))
}

func TestATwoWayChannelTakesASwappedIndexForTheSame(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.Fill("@v1", 6)
	w.Add("own", "fleet", `{"n":1}`, "starship")
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 6, Skipped: 1})
	fleet.Soft().Is(counts{Created: 1, Unchanged: 6})

	// Neither side's changes have been carried over, and the channel misses a whole index.
	w.Put("@ships/0", `{"n":100}`)
	w.Remove("@ships/1")
	w.Edit(w.ID("@ships/2"), `{"n":200}`)
	w.copy("@ships", "@v2", adapter.CopyOptions{Swap: "@ships", Schema: json.RawMessage(`{"mappings":` + asKeyword + `}`)}).Quietly()
	w.Put("@ships/own", `{"n":300}`)
	w.copy("@ships", "@v3", adapter.CopyOptions{Swap: "@ships"}).Quietly()
	w.Remove("@ships/3")
	fleet.Publish().Is(counts{Updated: 2, Deleted: 2, Skipped: 1, Unchanged: 2}).Quietly()
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 4}).Quietly()
	fleet.Verify().Is(counts{InSync: 5}).Quietly()
	assert.Empty(t, fleet.Lost())
	assert.Equal(t, sources{"0": `{"n":100}`, "2": `{"n":200}`, "4": `{"n":4}`, "5": `{"n":5}`, "own": `{"n":300}`}, w.Documents("@ships"))

	// An index that has merely been given the same mapping is a replacement.
	body, err := mapping.ParseSchema([]byte(w.definition("@v3")))
	require.NoError(t, err)
	w.Do(http.MethodPut, "/@v4", string(body))
	w.Do(http.MethodPost, "/_aliases", `{"actions":[{"remove":{"index":"@v3","alias":"@ships"}},{"add":{"index":"@v4","alias":"@ships"}}]}`)
	fleet.Publish().Says("was replaced")
	assert.Equal(t, 5, w.ItemCount())
}
