//go:build unix

package faulttest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// endpointOf is a request's method and path, without the names of indices and settings.
func endpointOf(r faultproxy.Request) string {
	parts := strings.Split(r.Path[1:], "/")
	if parts[0] != "" && parts[0][0] != '_' {
		parts[0] = "{index}"
	}
	if len(parts) > 2 && (parts[0] == "_resolve" || parts[1] == "_settings") {
		parts = parts[:2]
	}
	return r.Method + " /" + strings.Join(parts, "/")
}

// kindOf also tells the reads and writes of the channel's own indices from those of documents.
func kindOf(r faultproxy.Request) string {
	if r.Is("", "/_bulk") || r.Is("", "/_mget") || endpointOf(r) == "GET /{index}" {
		for _, own := range []string{controlIndex, relationsIndex} {
			if strings.HasSuffix(r.Path, own) || bytes.Contains(r.Body, []byte(own+`"`)) {
				return endpointOf(r) + " of " + own[1:]
			}
		}
	}
	return endpointOf(r)
}

// fault is one way for a request to go wrong.
type fault struct {
	name string
	// lasting says that trying again is of no use.
	lasting bool
	// garbled says that the status is 200, and only the body is wrong.
	garbled bool
	// is, if set, is what the error of a run that it stops has to match.
	is     error
	inject func(*faultproxy.Call)
}

func serverError(kind string) string {
	return fmt.Sprintf(`{"error":{"type":%q,"reason":"injected"}}`, kind)
}

func answering(status int, body string) func(*faultproxy.Call) {
	return func(c *faultproxy.Call) { c.Answer(status, body) }
}

// carriedOut has the server act on the request before the fault.
func carriedOut(inject func(*faultproxy.Call)) func(*faultproxy.Call) {
	return func(c *faultproxy.Call) {
		c.Forward()
		inject(c)
	}
}

const gatewayPage = "<html><body>Please sign in</body></html>"

var (
	lostReply = fault{name: "reset, carried out", inject: carriedOut((*faultproxy.Call).Reset)}
	otherJSON = fault{name: "200 with other JSON", garbled: true, inject: answering(200, "{}")}
	faults    = []fault{
		{name: "429", inject: answering(429, serverError("circuit_breaking_exception"))},
		{name: "500", inject: answering(500, serverError("exception"))},
		{name: "503 with HTML", inject: answering(503, gatewayPage)},
		{name: "504, carried out", inject: carriedOut(answering(504, ""))},
		{name: "reset", inject: (*faultproxy.Call).Reset},
		lostReply,
		{name: "cut off", inject: carriedOut((*faultproxy.Call).CutOff)},
		{name: "200 with HTML", garbled: true, inject: answering(200, gatewayPage)},
		{name: "200 with nothing, carried out", garbled: true, inject: carriedOut(answering(200, ""))},
		otherJSON,
		{name: "413", lasting: true, is: eserr.ErrTooLarge, inject: answering(413, "")},
		{name: "404 with HTML", lasting: true, inject: answering(404, gatewayPage)},
		{name: "401", lasting: true, is: eserr.ErrUnauthorized, inject: answering(401, serverError("security_exception"))},
	}
)

// subject is an operation in a setting.
type subject struct {
	op operation
	setting
}

func (s subject) String() string { return fmt.Sprint(s.op, " on ", s.setting) }

var subjects = []subject{
	{op: publish}, {op: softRefresh}, {op: hardRefresh}, {op: resetAll}, {op: verifyAll},
	{publish, setting{first: true}}, {hardRefresh, setting{first: true}},
}

// faults leaves the whole list to the subjects that send every kind of request between them.
func (s subject) faults() []fault {
	if s == (subject{op: hardRefresh}) || s == (subject{op: publish}) {
		return faults
	}
	return []fault{lostReply, otherJSON}
}

// through makes one attempt through a proxy. Afterwards it closes the search contexts that the hook
// kept the run from closing, as a server has room for only a few hundred.
func (w *world) through(ctx context.Context, op operation, hook faultproxy.Hook) (adapter.Report, error) {
	w.t.Helper()
	var open sync.Map
	behind := faultproxy.Start(w.t, w.server.URL(), func(c *faultproxy.Call) {
		var reply struct {
			ID string `json:"pit_id"`
		}
		if c.Is(http.MethodPost, "/point_in_time") && json.Unmarshal(c.Forward().Body, &reply) == nil && reply.ID != "" {
			open.Store(reply.ID, true)
		}
	})
	proxy := faultproxy.Start(w.t, behind.URL(), hook)
	defer func() {
		var ids []string
		for id := range open.Range {
			ids = append(ids, fmt.Sprintf("%q", id))
		}
		if len(ids) > 0 {
			w.server.Do(w.t, http.MethodDelete, "_search/point_in_time", `{"pit_id":[`+strings.Join(ids, ",")+"]}")
		}
	}()
	return w.attempt(ctx, op, w.config(proxy), nil)
}

func TestEveryRequestMayFailOnce(t *testing.T) {
	t.Parallel()
	for _, s := range scaled([]subject{{op: hardRefresh}}, subjects) {
		for _, f := range scaled([]fault{lostReply, otherJSON}, s.faults()) {
			if f.lasting {
				continue
			}
			t.Run(fmt.Sprint(s, "/", f.name), func(t *testing.T) {
				t.Parallel()
				base, w := undisturbed(t, s.setting, s.op), newWorld(t, s.setting)
				var failed sync.Map
				failsNow := func(kind string) bool {
					_, failedLast := failed.LoadAndDelete(kind)
					if !failedLast {
						failed.Store(kind, true)
					}
					return !failedLast
				}
				report, err := w.through(t.Context(), s.op, func(c *faultproxy.Call) {
					switch {
					case f.garbled && (c.Method == http.MethodHead || c.Path == "/"):
						// One has no body to judge, and the other is then taken for a wrong URL.
					case failsNow(kindOf(c.Request)):
						f.inject(c)
						count("requests that failed once")
					}
				})
				require.NoError(t, err)
				base.requireSameCounts(t, report)
				count("runs in which requests failed once")
			})
		}
	}
}

// eachKind disturbs one kind of request at a time. A run that fails has stopped short of the later
// kinds, so its world serves for them too. disturb reports whether its kind was sent, and the run's error.
func eachKind(t *testing.T, s subject, disturb func(w *world, kind string) (sent bool, err error)) {
	t.Helper()
	var kinds []string
	for _, kind := range undisturbed(t, s.setting, s.op).requests {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	// A run goes on when it cannot close a context, which would use up a world.
	if at := slices.IndexFunc(kinds, func(kind string) bool { return strings.HasPrefix(kind, http.MethodDelete) }); at >= 0 {
		kinds = slices.Concat(kinds[:at], kinds[at+1:], kinds[at:at+1])
	}
	s.setting = s.inSeries(t)
	for len(kinds) > 0 {
		passed := t.Run("from "+strings.ReplaceAll(kinds[0], "/", ""), func(t *testing.T) {
			w := newWorld(t, s.setting)
			for fresh := true; len(kinds) > 0; fresh = false {
				t.Log("disturbing", kinds[0])
				sent, err := disturb(w, kinds[0])
				require.True(t, sent || !fresh, "it was not sent: %v", err)
				if sent {
					kinds = kinds[1:]
				}
				if !sent || err == nil {
					break
				}
			}
			w.converges(s.op)
		})
		if !passed {
			return
		}
	}
}

func TestEachKindOfRequestMayKeepFailing(t *testing.T) {
	t.Parallel()
	for _, s := range scaled([]subject{{op: publish}}, subjects) {
		for _, f := range scaled([]fault{otherJSON}, s.faults()) {
			t.Run(fmt.Sprint(s, "/", f.name), func(t *testing.T) {
				t.Parallel()
				eachKind(t, s, func(w *world, kind string) (bool, error) {
					var sent atomic.Bool
					report, err := w.through(w.t.Context(), s.op, func(c *faultproxy.Call) {
						if kindOf(c.Request) == kind {
							sent.Store(true)
							f.inject(c)
						}
					})
					switch {
					case report.State == adapter.Partial:
						require.ErrorContains(w.t, err, "HTTP 413", "no other fault is an item's own")
					case err != nil && f.is != nil:
						require.ErrorIs(w.t, err, f.is)
					}
					if sent.Load() {
						count("runs in which one kind of request kept failing")
					}
					return sent.Load(), err
				})
			})
		}
	}
}

func TestAStallEndsWithTheContext(t *testing.T) {
	t.Parallel()
	stall := func(w *world, op operation, kind string) (bool, error) {
		ctx, cancel := context.WithCancel(w.t.Context())
		defer cancel()
		report, err := w.through(ctx, op, func(c *faultproxy.Call) {
			// The server stays silent, also for whatever the run sends to tidy up.
			if kindOf(c.Request) == kind || ctx.Err() != nil {
				cancel()
				c.Hang()
			}
		})
		if ctx.Err() != nil {
			require.ErrorIs(w.t, err, context.Canceled)
			require.Equal(w.t, adapter.Canceled, report.State)
			count("stalls of the server")
		}
		return ctx.Err() != nil, err
	}
	if !fullSet {
		w := newWorld(t, setting{})
		sent, _ := stall(w, hardRefresh, "POST /_bulk")
		require.True(t, sent)
		w.converges(hardRefresh)
		return
	}
	for _, s := range subjects {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			eachKind(t, s, func(w *world, kind string) (bool, error) { return stall(w, s.op, kind) })
		})
	}
}

// An outage reaches the later senders of each kind of request, and the reading back of a write.
func TestAnOutageMayBeginAtAnyRequest(t *testing.T) {
	t.Parallel()
	for _, s := range scaled([]subject{{op: publish}}, subjects) {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			s.setting = s.inSeries(t)
			for _, first := range spread(scaled(1, 5), len(undisturbed(t, s.setting, s.op).requests)) {
				t.Run(fmt.Sprint("request ", first), func(t *testing.T) {
					w := newWorld(t, s.setting)
					var requests atomic.Int64
					_, err := w.through(t.Context(), s.op, func(c *faultproxy.Call) {
						if number := int(requests.Add(1)); number == first {
							c.Swallow()
						} else if number > first {
							c.Reset()
						}
					})
					require.Error(t, err)
					w.converges(s.op)
					count("outages")
				})
			}
		})
	}
}

func TestASmallLimitOnRequestsIsMetBySplitting(t *testing.T) {
	t.Parallel()
	for _, s := range scaled([]subject{{op: hardRefresh}}, subjects) {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			base, w := undisturbed(t, s.setting, s.op), newWorld(t, s.setting)
			var refused atomic.Bool
			report, err := w.through(t.Context(), s.op, func(c *faultproxy.Call) {
				if (c.Is("", "/_bulk") || c.Is("", "/_mget")) && bytes.Count(c.Body, []byte(`"_id"`)) > 1 {
					refused.Store(true)
					c.Answer(http.StatusRequestEntityTooLarge, "")
				}
			})
			require.NoError(t, err)
			require.True(t, refused.Load())
			base.requireSameCounts(t, report)
			count("runs under a limit of one document a request")
		})
	}
}
