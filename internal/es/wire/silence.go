package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	// DefaultSilence is how long the server may send nothing before a request is given up.
	DefaultSilence = 45 * time.Second
	// mostDoublings lets the wait for a reply's start grow to eight times the limit.
	mostDoublings = 3
	// noticeAfter is when a silence is worth telling of.
	noticeAfter = 10 * time.Second
)

// Patience says how long to wait for a server.
type Patience struct {
	// Silence limits each pause within a reply. Zero means [DefaultSilence].
	Silence time.Duration
	// Start limits the wait for a reply to begin. Zero means Silence, and twice as long after each
	// try that ran out of it, so that one which is merely slow gets through in the end.
	Start time.Duration
	// Logger hears of a long silence. It may be nil.
	Logger *slog.Logger
}

// Watch makes a transport give up on a silent server. One that is watched already stays as it is.
func Watch(transport esapi.Transport, patience Patience) esapi.Transport {
	if _, done := transport.(*watched); done {
		return transport
	}
	patience.Silence = cmp.Or(patience.Silence, DefaultSilence)
	return &watched{Patience: patience, next: transport}
}

type watched struct {
	Patience

	next esapi.Transport

	mu sync.Mutex
	// timeouts counts how often each request has run out of time since it last got a reply.
	timeouts map[uint64]int
}

// identity is the same for each try of a request.
func identity(request *http.Request) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, request.URL.RequestURI())
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			_, _ = io.Copy(hash, body)
		}
	}
	return hash.Sum64()
}

// takeTimeouts gives a request's count, and forgets it.
func (w *watched) takeTimeouts(request *http.Request) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.timeouts) == 0 {
		return 0
	}
	key := identity(request)
	defer delete(w.timeouts, key)
	return w.timeouts[key]
}

func (w *watched) noteTimeouts(request *http.Request, count int) {
	const mostRemembered = 1024
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timeouts == nil || len(w.timeouts) == mostRemembered {
		w.timeouts = map[uint64]int{}
	}
	w.timeouts[identity(request)] = min(count, mostDoublings)
}

type onlyTryKey struct{}

// OnlyTry marks a request that cannot be repeated, and so gets the longest wait for its reply at once.
func OnlyTry(ctx context.Context) context.Context { return context.WithValue(ctx, onlyTryKey{}, true) }

var errSilent = errors.New("the server was silent")

func (w *watched) Perform(request *http.Request) (*http.Response, error) {
	doublings := w.takeTimeouts(request)
	if request.Context().Value(onlyTryKey{}) != nil {
		doublings = mostDoublings
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	call := &watchedCall{watched: w, ctx: ctx, cancel: cancel, path: request.URL.Path}
	heard := call.listen(cmp.Or(w.Start, w.Silence<<doublings))
	response, err := w.next.Perform(request.WithContext(ctx))
	if err = heard(err); err != nil {
		if errors.Is(err, errSilent) {
			w.noteTimeouts(request, doublings+1)
		}
		cancel(nil)
		return nil, err
	}
	call.body = cmp.Or[io.ReadCloser](response.Body, http.NoBody)
	// Closing ends a read even where the host's transport does not tie the body to the context.
	call.spare = context.AfterFunc(ctx, func() { _ = call.body.Close() })
	response.Body = call
	return response, nil
}

// watchedCall is one request, and then the body of its reply.
type watchedCall struct {
	*watched

	ctx    context.Context
	cancel context.CancelCauseFunc
	path   string
	body   io.ReadCloser
	spare  func() bool
}

// listen cancels the call unless heard is called within the limit. That gives a failure its true cause.
func (c *watchedCall) listen(limit time.Duration) (heard func(error) error) {
	giveUp := time.AfterFunc(limit, func() { c.cancel(fmt.Errorf("%w for %v", errSilent, limit)) })
	tell := time.AfterFunc(noticeAfter, func() {
		if c.Logger != nil {
			c.Logger.InfoContext(c.ctx, "waiting for the server", "path", c.path, "limit", limit)
		}
	})
	return func(err error) error {
		giveUp.Stop()
		tell.Stop()
		if cause := context.Cause(c.ctx); err != nil && errors.Is(cause, errSilent) {
			return cause
		}
		return err
	}
}

func (c *watchedCall) Read(buffer []byte) (int, error) {
	heard := c.listen(c.Silence)
	count, err := c.body.Read(buffer)
	return count, heard(err)
}

func (c *watchedCall) Close() error {
	defer c.cancel(nil)
	if !c.spare() {
		return nil
	}
	return c.body.Close()
}
