package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/source"
)

var pageFaults = map[string]faultproxy.Hook{
	"a failed shard": func(c *faultproxy.Call) {
		rewrite(c, `"successful":1`, `"successful":0,"failures":[{"reason":{"type":"io_exception","reason":"disk"}}]`)
	},
	"a shard missing without a failure": func(c *faultproxy.Call) { rewrite(c, `"successful":1`, `"successful":0`) },
	"no shard":                          func(c *faultproxy.Call) { rewrite(c, `"total":1,"successful":1`, `"total":0,"successful":0`) },
	"a timeout":                         func(c *faultproxy.Call) { rewrite(c, `"timed_out":false`, `"timed_out":true`) },
	"a lost reply":                      (*faultproxy.Call).Swallow,
	"a cut-off connection":              (*faultproxy.Call).CutOff,
	"a cut-off body":                    func(c *faultproxy.Call) { r := c.Forward(); r.Body = r.Body[:len(r.Body)-1] },
	"a malformed source":                func(c *faultproxy.Call) { rewrite(c, `"parity":`, `"parity"`) },
	"a page of HTML":                    func(c *faultproxy.Call) { c.Forward(); c.Answer(200, "<html>") },
	"an empty object":                   func(c *faultproxy.Call) { c.Forward(); c.Answer(200, "{}") },
	"a gateway timeout":                 func(c *faultproxy.Call) { c.Forward(); c.Answer(504, "") },
}

func TestAFaultyPageIsNeverAShortRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 5)
	for name, fault := range pageFaults {
		t.Run(name, func(t *testing.T) {
			f := f.view(t)
			secondPage := func(n int, c *faultproxy.Call) {
				if n == 2 {
					fault(c)
				}
			}
			f.onPages(secondPage)
			assert.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(2)), "once, it is retried")

			f.onPages(secondPage)
			hits, err := f.read(f.builder("").PageSize(2).EnableScroll())
			require.ErrorIs(t, err, eserr.ErrIncomplete)
			require.ErrorContains(t, err, "a scroll cannot repeat a lost page")
			assert.Len(t, hits, 2)

			before := f.requests(isPage)
			f.onPages(func(n int, c *faultproxy.Call) {
				if n >= 2 {
					fault(c)
				}
			})
			hits, err = f.read(f.builder("").PageSize(2))
			require.ErrorContains(t, err, `read shard 0 of "`+f.Index)
			assert.Len(t, hits, 2)
			assert.Equal(t, 1+3, f.requests(isPage)-before)
			assert.Zero(t, f.openContexts())
		})
	}
}

func TestAShortTotalGivesBothNumbers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 5)
	for name, paging := range pagings {
		f.onPages(func(n int, c *faultproxy.Call) {
			if n == 3 {
				reply := c.Forward()
				reply.Body = regexp.MustCompile(`"hits":\[.*\]`).ReplaceAll(reply.Body, []byte(`"hits":[]`))
			}
		})
		_, err := f.read(paging(f.builder("")).PageSize(2))
		require.ErrorIs(t, err, eserr.ErrIncomplete, name)
		require.ErrorContains(t, err, "counted 5 documents and sent 4", name)
	}
}

func TestARepeatedPageIsNotPassedOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 4)
	for _, body := range []string{"", `{"sort":["_doc"]}`} {
		f.onPages(func(_ int, c *faultproxy.Call) {
			c.Body = regexp.MustCompile(`"search_after":\[[^]]*\],`).ReplaceAll(c.Body, nil)
		})
		hits, err := f.read(f.builder(body).PageSize(2))
		require.ErrorIs(t, err, eserr.ErrIncomplete)
		assert.Len(t, hits, 2)
	}
}

func TestLostRepliesAndATransportThatResends(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 90)
	scrollFailures := 0
	for seed := range uint64(8) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(seed, 1))
		f.Proxy.SetHook(func(c *faultproxy.Call) {
			mu.Lock()
			roll := random.IntN(10)
			mu.Unlock()
			switch {
			case roll == 0:
				c.Forward()
				c.Forward()
			case roll == 1 && seed%2 == 0:
				c.Swallow()
			}
		})
		// What a lost reply has opened stays until it expires or its index is deleted.
		builder := f.builder("").PageSize(9).Retries(20).RetryDelay(time.Microsecond).EnableSlicing()
		require.ElementsMatch(t, f.ids, f.readIDs(builder), "seed %d", seed)
		if hits, err := f.read(builder.EnableScroll()); err == nil {
			require.ElementsMatch(t, f.ids, idsOf(hits), "seed %d", seed)
		} else {
			require.ErrorIs(t, err, eserr.ErrIncomplete)
			scrollFailures++
		}
	}
	assert.NotZero(t, scrollFailures, "the faults must be enough to break a scroll")
}

func TestAScrollRetriesWhatDidNotMoveIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 5)
	f.onPages(func(n int, c *faultproxy.Call) {
		switch n {
		case 1:
			rewrite(c, `"successful":1`, `"successful":0`)
		case 3:
			refuse(c, 429, "rejected_execution_exception")
		}
	})
	assert.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(2).EnableScroll()))
	assert.Zero(t, f.openContexts())
}

func TestAPartialPointInTimeIsNotUsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 5)
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		if isOpen(c.Request) {
			// The last member of a name counts. Before Elasticsearch 8.16 the reply has none.
			reply := c.Forward()
			reply.Body = append(bytes.TrimSuffix(reply.Body, []byte("}")), `,"_shards":{"total":2,"successful":1}}`...)
		}
	})
	_, err := f.read(f.builder(`{"sort":["n"]}`))
	require.ErrorContains(t, err, "1 of 2 shards answered")
	assert.Zero(t, f.openContexts())
}

func TestAnUnassignedShardIsAnError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	f.Do("PUT", "/"+f.Index+"-red?wait_for_active_shards=0", `{"settings":{"index.routing.allocation.require._name":"nowhere"}}`)
	for name, paging := range pagings {
		for _, body := range []string{"", `{"sort":["_score"]}`} {
			_, err := f.read(paging(builderFor(f.Proxy, source.Request{Indices: []string{f.Index + "*"}, Body: []byte(body)})))
			require.Error(t, err, name)
		}
	}
	_, err := f.reader(0).Checkpoint(t.Context(), f.Index+"*")
	require.ErrorContains(t, err, f.Index+`-red" did not answer`)
}

func TestBadInputEndsTheRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	closed, sourceless := f.Index+"-closed", f.Index+"-sourceless"
	f.create(closed, 1)
	f.Do("POST", "/"+closed+"/_close", "")
	f.Do("PUT", "/"+sourceless, `{"mappings":{"_source":{"enabled":false}}}`)
	f.fill(sourceless, 0, 1)
	for name, paging := range pagings {
		t.Run(name, func(t *testing.T) {
			f := f.view(t)
			_, err := f.read(paging(f.builder(`{"query":{"term":{"n":"seven"}}}`)))
			require.ErrorIs(t, err, eserr.ErrInvalid)
			require.ErrorContains(t, err, `For input string: "seven"`)
			assert.Equal(t, 1, f.requests(func(r faultproxy.Request) bool { return bodyHas(r, "seven") }))
			assert.Zero(t, f.openContexts())

			for expression, want := range map[string]error{
				f.Index + "-none":                 eserr.ErrIndexNotFound,
				f.Index + "-none*":                eserr.ErrIndexNotFound,
				f.Index + "," + f.Index + "-none": eserr.ErrIndexNotFound,
				closed:                            eserr.ErrIndexClosed,
				f.Index + "-c*":                   eserr.ErrIndexClosed,
				sourceless:                        eserr.ErrInvalid,
			} {
				hits, err := f.read(paging(f.builderOf(expression)))
				require.ErrorIs(t, err, want, expression)
				require.ErrorContains(t, err, expression)
				assert.Empty(t, hits)
			}
			assert.Equal(t, f.ids, f.readIDs(paging(f.builderOf(f.Index+"*", "-"+closed, "-"+sourceless))))
		})
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 100)
	f.Do("PUT", "/"+f.Index+"/_settings", `{"max_result_window":40}`)
	for name, paging := range pagings {
		assert.Equal(t, f.ids, f.readIDs(paging(f.builder(""))), "%s within a small result window", name)
		assert.Equal(t, f.ids, f.readIDs(paging(f.builder("")).MaxReplyBytes(3000)), "%s in smaller pages", name)
	}
	f.Do("PUT", "/"+f.Index+"/_doc/large?refresh=true", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x ", 2000)))
	for name, paging := range pagings {
		_, err := f.read(paging(f.builder("")).MaxReplyBytes(3000))
		require.ErrorIs(t, err, eserr.ErrTooLarge, name)
		require.ErrorContains(t, err, "the limit is 3000 bytes")
	}
	assert.Zero(t, f.openContexts())
}

func TestLeavingEarlyLeavesNoContext(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 10)
	for name, paging := range pagings {
		src, err := paging(f.builder("")).PageSize(1).Build()
		require.NoError(t, err)
		for range 501 {
			for _, err := range src.All(t.Context()) {
				require.NoError(t, err)
				break
			}
		}
		assert.Zero(t, f.openContexts(), name)
	}
}

func TestEveryWayOutLeavesNothingBehind(t *testing.T) {
	f := newFixture(t, 3, 60)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	broken := errors.New("cannot map")
	for name, paging := range pagings {
		builder := func() *source.Builder[source.Hit] {
			return paging(f.builder("")).PageSize(2).EnableSlicing().Parallelism(3)
		}
		for want, fail := range map[string]func() error{
			"cannot map":             func() error { return broken },
			"panic: out of range":    func() error { panic("out of range") },
			"it ended its goroutine": func() error { runtime.Goexit(); return nil },
		} {
			_, err := f.read(builder().MapToItemFn(func(hit source.Hit) (source.Hit, error) {
				if hit.ID == "17" {
					return hit, fail()
				}
				return hit, nil
			}))
			require.EqualError(t, err, fmt.Sprintf(`MapToItemFn on document "17" of index %q: %s`, f.Index, want))
			require.Zero(t, f.openContexts(), "%s, %s", name, want)
		}

		src, err := builder().Build()
		require.NoError(t, err)
		assert.PanicsWithValue(t, "in the loop", func() {
			for range src.All(t.Context()) {
				panic("in the loop")
			}
		})
		require.Zero(t, f.openContexts(), name)

		ctx, cancel := context.WithCancel(t.Context())
		var outcomes []error
		for _, err := range src.All(ctx) {
			outcomes = append(outcomes, err)
			cancel()
		}
		cancel()
		require.Len(t, outcomes, 2)
		require.ErrorIs(t, outcomes[1], context.Canceled)
		require.Zero(t, f.openContexts(), name)
	}
}

func TestCancellingReachesEveryWait(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 6)
	for name, hook := range map[string]func(c *faultproxy.Call, cancel func()){
		"a stalled page": func(c *faultproxy.Call, cancel func()) {
			if isPage(c.Request) {
				cancel()
				c.Hang()
			}
		},
		"a pause between tries": func(c *faultproxy.Call, cancel func()) {
			if isPage(c.Request) {
				refuse(c, 503, "unavailable")
				time.AfterFunc(20*time.Millisecond, cancel)
			}
		},
		"an open that is under way": func(c *faultproxy.Call, cancel func()) {
			if isOpen(c.Request) {
				c.Forward()
				cancel()
			}
		},
		"a stalled open": func(c *faultproxy.Call, cancel func()) {
			if isOpen(c.Request) {
				cancel()
				c.Hang()
			}
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		f.Proxy.SetHook(func(c *faultproxy.Call) { hook(c, cancel) })
		src, err := f.builder("").RetryDelay(time.Hour).Build()
		require.NoError(t, err)
		var last error
		for _, last = range src.All(ctx) {
			require.Error(t, last, name)
		}
		require.ErrorIs(t, last, context.Canceled, name)
		assert.Zero(t, f.openContexts(), name)
	}
}
