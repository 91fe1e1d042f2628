package source_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

const shortSilence = 500 * time.Millisecond

func TestASilentServerIsGivenUpAndAskedAgain(t *testing.T) {
	t.Parallel()
	for name, silence := range map[string]faultproxy.Hook{"halfway": (*faultproxy.Call).Stall, "from the start": (*faultproxy.Call).Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 1, 6)
			f.onPages(func(n int, c *faultproxy.Call) {
				if n == 2 {
					silence(c)
				}
			})
			assert.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(2).Retries(6).SilenceLimit(shortSilence)))

			f.Proxy.SetHook(silence)
			_, err := f.read(f.builder("").Retries(0).SilenceLimit(shortSilence))
			require.ErrorContains(t, err, "the server was silent for 500ms")
		})
	}
}

func TestASlowReplyGetsThroughInTheEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	f.onPages(func(_ int, c *faultproxy.Call) { c.Delay(3 * shortSilence) })
	for name, paging := range pagings {
		assert.Equal(t, f.ids, f.readIDs(paging(f.builder("")).PageSize(2).Retries(6).SilenceLimit(shortSilence)), name)
	}
}

// deafTransport gives the first reply a body that ignores the request's context, and never ends.
type deafTransport struct {
	*faultproxy.Proxy

	used atomic.Bool
}

func (d *deafTransport) Perform(request *http.Request) (*http.Response, error) {
	if d.used.Swap(true) {
		return d.Proxy.Perform(request)
	}
	body, _ := io.Pipe()
	return &http.Response{StatusCode: http.StatusOK, Body: struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader("{"), body), body}}, nil
}

func TestSilenceHasALimitWithAnyTransport(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	assert.Equal(t, f.ids, f.readIDs(builderFor(&deafTransport{Proxy: f.Proxy}, f.request("")).Retries(6).SilenceLimit(shortSilence)))
}
