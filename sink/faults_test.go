package sink_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
)

func TestOnlyWhatWasRejectedIsSentAgain(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.OnBulk(func(nth int, call *faultproxy.Call) {
		switch nth {
		case 1:
			call.Answer(429, `{"error":{"type":"circuit_breaking_exception"}}`)
		case 2:
			putOff(call, func(position int) bool { return position == 1 })
		}
	})
	assert.Equal(t, "created created created", outcomes(r.write(r.doc("a", `{}`), r.doc("b", `{}`), r.doc("c", `{}`))))
	assert.Equal(t, []string{"a b c", "a b c", "b"}, r.sentIDs())
	assert.Len(t, r.Stored(), 3)
}

func TestRetryDoesNotOvertakeALaterWrite(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.OnFirstBulk(func(call *faultproxy.Call) { putOff(call, func(position int) bool { return position != 1 }) })
	results := r.write(r.doc("a", `{"v":1}`), r.doc("a", `{"v":2}`), r.doc("b", `{"v":1}`), r.act(sink.Update, "b", `{"doc":{"v":2}}`), r.doc("b", `{"v":3}`))
	assert.Equal(t, "superseded created created updated updated", outcomes(results))
	assert.Equal(t, map[string]string{"a": `{"v":2}`, "b": `{"v":3}`}, r.Stored())
}

func TestRequestSizeLimit(t *testing.T) {
	for name, refuse := range map[string]func(*faultproxy.Call){
		"413":               func(call *faultproxy.Call) { call.Answer(413, "") },
		"closed connection": (*faultproxy.Call).Reset,
	} {
		for _, sizes := range [][]int{{600, 600, 2000}, {2000, 600, 600}, {600, 2000, 600}} {
			t.Run(fmt.Sprint(name, sizes), func(t *testing.T) {
				r := newRig(t, sink.Config{})
				r.OnBulk(func(_ int, call *faultproxy.Call) {
					if len(call.Body) > 1024 {
						refuse(call)
					}
				})
				var items []sink.Item
				for i, size := range sizes {
					items = append(items, r.doc(strconv.Itoa(i), `{"s":"`+strings.Repeat("x", size-8)+`"}`))
				}
				for i, result := range r.write(items...) {
					if sizes[i] == 600 {
						require.NoError(t, result.Err)
					} else {
						require.ErrorContains(t, result.Err, " bytes")
					}
				}
				assert.Len(t, r.Stored(), 2)
			})
		}
	}
}

func TestSizeLimitIsRemembered(t *testing.T) {
	refusals := 0
	client := newClient(t, sink.Config{Transport: transportFunc(func(request *http.Request) (*http.Response, error) {
		if request.ContentLength > 500 {
			refusals++
			return respond(413, "")
		}
		return acceptAll(request)
	})})
	items := make([]sink.Item, 100)
	for i := range items {
		items[i] = anyDoc("")
	}
	assert.NotContains(t, outcomes(client.Write(t.Context(), items...)), "failed")
	learning := refusals
	assert.NotContains(t, outcomes(client.Write(t.Context(), items...)), "failed")
	assert.Equal(t, learning, refusals)
}

// resendingTransport repeats a failed request, as the official client does by default.
type resendingTransport struct{ proxy *faultproxy.Proxy }

func (r resendingTransport) Perform(request *http.Request) (*http.Response, error) {
	response, err := r.proxy.Perform(request)
	if err == nil {
		return response, nil
	}
	if request.Body, err = request.GetBody(); err != nil {
		return nil, err
	}
	return r.proxy.Perform(request)
}

func TestResendIsNoConflictAndNoDuplicate(t *testing.T) {
	const natural = "created created updated updated deleted updated deleted"
	cases := map[string]struct {
		fault     func(*faultproxy.Call)
		byTheHost bool
		want      string
	}{
		"reply lost":     {fault: (*faultproxy.Call).Swallow, want: natural},
		"reply cut off":  {fault: (*faultproxy.Call).CutOff, want: natural},
		"504":            {fault: func(call *faultproxy.Call) { call.Forward(); call.Answer(504, "") }, want: natural},
		"not JSON":       {fault: func(call *faultproxy.Call) { call.Forward().Body = []byte("<html>") }, want: natural},
		"too few items":  {fault: func(call *faultproxy.Call) { call.Forward().Body = []byte(createdReply(1)) }, want: natural},
		"host's resend":  {fault: (*faultproxy.Call).Swallow, byTheHost: true, want: natural},
		"proxy's resend": {fault: func(call *faultproxy.Call) { call.Forward(); call.Forward() }, want: "created" + strings.Repeat(" already_applied", 6)},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sink.Config{})
			if c.byTheHost {
				r.configure(sink.Config{Transport: resendingTransport{r.Proxy}})
			}
			items := []sink.Item{
				r.doc("", `{"n":0}`), r.act(sink.Create, "new", "{\n\"n\": 1}"),
				r.doc("replace", `{"n":2}`), r.act(sink.Update, "patch", `{"doc":{"o":{"b":3}}}`), r.act(sink.Delete, "remove", ""),
				r.doc("versioned", `{"n":4}`), r.act(sink.Delete, "versioned-remove", ""),
			}
			items[1].Routing = "r"
			for i := 2; i < len(items); i++ {
				before := r.write(r.doc(items[i].ID, `{"o":{"a":1}}`))[0]
				if i < 5 {
					items[i].IfSeqNo, items[i].IfPrimaryTerm = before.SeqNo, before.PrimaryTerm
				} else {
					items[i].Version, items[i].VersionType = 7, sink.External
				}
			}
			r.OnFirstBulk(c.fault)

			results := r.write(items...)
			assert.Equal(t, c.want, outcomes(results))
			assert.Equal(t, []int64{6, 1}, []int64{results[1].SeqNo, results[1].PrimaryTerm})
			assert.Equal(t, map[string]string{
				results[0].ID: `{"n":0}`, "new": `{"n":1}`, "replace": `{"n":2}`, "patch": `{"o":{"a":1,"b":3}}`, "versioned": `{"n":4}`,
			}, r.Stored())
		})
	}
}

func TestRealConflictsSurviveTheReadBack(t *testing.T) {
	r := newRig(t, sink.Config{})
	const body = `{"n":9007199254740993}`
	stale := func(action sink.Action, body string) sink.Item {
		item := r.act(action, "a", body)
		item.IfSeqNo, item.IfPrimaryTerm = 99, 1
		return item
	}
	older := r.doc("a", body)
	older.VersionType = sink.External
	r.write(r.doc("a", body))
	for _, result := range r.write(r.act(sink.Create, "a", `{"n":9007199254740992}`), older,
		stale(sink.Delete, ""), stale(sink.Update, `{"doc":{"m":1}}`), stale(sink.Update, `{"script":"ctx._source.n++"}`)) {
		require.ErrorIs(t, result.Err, eserr.ErrConflict)
		assert.False(t, result.MaybeApplied)
	}

	for _, mode := range []sink.ReadBack{sink.ReadBackResent, sink.ReadBackNever} {
		r.configure(sink.Config{ReadBack: mode})
		require.ErrorIs(t, r.write(r.act(sink.Create, "a", body))[0].Err, eserr.ErrConflict)
	}
	r.OnFirstBulk((*faultproxy.Call).Swallow)
	unread := r.write(r.act(sink.Create, "b", body))[0]
	require.ErrorIs(t, unread.Err, eserr.ErrConflict)
	assert.True(t, unread.MaybeApplied)
}

func TestFailedReadBackLeavesTheConflictOpen(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "_mget") {
			call.Answer(403, "")
		} else {
			call.Forward()
			call.Forward()
		}
	})
	result := r.write(r.act(sink.Create, "a", `{}`))[0]
	require.ErrorIs(t, result.Err, eserr.ErrConflict)
	require.ErrorContains(t, result.Err, "403")
	assert.True(t, result.MaybeApplied)
}

func TestScriptThatMayHaveRunIsNotRepeated(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "lang-painless")
	r := newRig(t, sink.Config{})
	r.write(r.doc("a", `{"n":0}`))
	r.OnFirstBulk((*faultproxy.Call).Swallow)
	results := r.write(r.act(sink.Update, "a", `{"script":"ctx._source.n++"}`), r.doc("b", `{}`))
	assert.Equal(t, "failed updated", outcomes(results))
	assert.True(t, results[0].MaybeApplied)
	assert.Equal(t, `{"n":1}`, r.Stored()["a"])
}

func TestGivingUp(t *testing.T) {
	answer := func(status int, body string) transportFunc {
		return func(*http.Request) (*http.Response, error) { return respond(status, body) }
	}
	failWith := func(err error) transportFunc {
		return func(*http.Request) (*http.Response, error) { return nil, err }
	}
	hang := func(request *http.Request) (*http.Response, error) {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	const pauses = 7 * time.Second
	cases := map[string]struct {
		transport    transportFunc
		tries        int
		took         time.Duration
		maybeApplied bool
	}{
		"401":            {answer(401, ""), 1, 0, false},
		"a proxy's 400":  {answer(400, "<html>"), 1, 0, false},
		"429":            {answer(429, ""), 4, pauses, false},
		"429 for items":  {answer(200, `{"items":[`+queueFull+`,`+queueFull+`]}`), 4, pauses, false},
		"500":            {answer(500, ""), 4, pauses, true},
		"empty reply":    {answer(200, "{}"), 4, pauses, true},
		"cannot connect": {failWith(&net.OpError{Op: "dial", Err: net.ErrClosed}), 4, pauses, false},
		"reset":          {failWith(&net.OpError{Op: "read", Err: net.ErrClosed}), 5, pauses, true},
		"stall":          {hang, 4, pauses + 4*time.Minute, true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries, began := 0, time.Now()
				client := newClient(t, sink.Config{
					Retries: 3, RetryDelay: time.Second, RequestTimeout: time.Minute,
					Transport: transportFunc(func(request *http.Request) (*http.Response, error) {
						tries++
						return c.transport(request)
					}),
				})
				for _, result := range client.Write(t.Context(), anyDoc("a"), anyDoc("b")) {
					require.Error(t, result.Err)
					assert.Equal(t, c.maybeApplied, result.MaybeApplied)
					assert.False(t, result.BadItem)
				}
				assert.Equal(t, c.tries, tries)
				assert.InDelta(t, c.took, time.Since(began), float64(min(c.took, pauses)/4))
			})
		})
	}
}

func TestOutageIsWaitedOutOnce(t *testing.T) {
	for name, operation := range map[string]string{"cannot connect": "dial", "reset": "read"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient(t, sink.Config{BatchItems: 10, Workers: 1, Retries: 2, RetryDelay: time.Second,
					Transport: transportFunc(func(*http.Request) (*http.Response, error) {
						return nil, &net.OpError{Op: operation, Err: net.ErrClosed}
					})})
				items := make([]sink.Item, 100)
				for i := range items {
					items[i] = anyDoc(strconv.Itoa(i))
				}
				began := time.Now()
				for _, result := range client.Write(t.Context(), items...) {
					require.ErrorIs(t, result.Err, net.ErrClosed)
				}
				assert.InEpsilon(t, 3*time.Second, time.Since(began), 0.25)
			})
		})
	}
}

func TestEndedContextSendsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result := newClient(t, sink.Config{Transport: transportFunc(acceptAll)}).Write(ctx, anyDoc("a"))[0]
	require.ErrorIs(t, result.Err, context.Canceled)
	assert.False(t, result.MaybeApplied)
}

func TestRandomFaultsChangeNothing(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t, sink.Config{BatchItems: 20, Workers: 3, Retries: 50, RetryDelay: time.Microsecond})
			var mu sync.Mutex
			faults := rand.New(rand.NewPCG(seed, 1))
			r.OnBulk(func(_ int, call *faultproxy.Call) {
				mu.Lock()
				kind, mask := faults.IntN(12), faults.Uint64()
				mu.Unlock()
				switch kind {
				case 0:
					call.Swallow()
				case 1:
					call.Reset()
				case 2:
					call.Answer(503, "")
				case 3:
					call.Forward()
					call.Forward()
				case 4, 5, 6:
					putOff(call, func(position int) bool { return mask>>position&1 == 1 })
				}
			})
			var results collector
			writer, err := r.client.NewWriter(t.Context(), sink.WriterConfig{OnResult: results.add})
			require.NoError(t, err)

			random, want := rand.New(rand.NewPCG(seed, 2)), map[string]string{}
			r.Do("PUT", "/"+r.Index, "")
			const count = 200
			for n := range count {
				id, body := strconv.Itoa(random.IntN(25)), fmt.Sprintf(`{"n":%d}`, n)
				item := r.doc(id, body)
				_, exists := want[id]
				want[id] = body
				switch kind := random.IntN(4); {
				case kind == 0:
					item = r.act(sink.Delete, id, "")
					delete(want, id)
				case kind == 1 && exists:
					item = r.act(sink.Update, id, `{"doc":`+body+`}`)
				case kind == 1:
					item.Action = sink.Create
				}
				item.Tag = int64(n)
				require.NoError(t, writer.Add(t.Context(), item))
			}
			require.NoError(t, writer.Close(t.Context()))
			assert.Equal(t, want, r.Stored())
			tags := map[int64]bool{}
			for _, result := range results.all() {
				tags[result.Tag] = true
			}
			assert.Len(t, tags, count)
			assert.Len(t, results.all(), count)
		})
	}
}
