package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	// DefaultSilence is how long the server may send nothing before a request is given up.
	DefaultSilence = 45 * time.Second
	// mostDoublings lets the wait for a reply's start grow to 32 times the limit.
	mostDoublings = 5
	// noticeAfter is when a silence is worth telling of.
	noticeAfter = 10 * time.Second
)

// Patience says how long to wait for a server.
type Patience struct {
	// Silence limits each pause within a reply. Zero means [DefaultSilence].
	Silence time.Duration
	// Start limits the wait for a reply to begin. Zero means Silence, and twice as long after each
	// request that ran out of it, so that one which is merely slow gets through in the end.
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

	next      esapi.Transport
	doublings atomic.Int32
}

var errSilent = errors.New("the server was silent")

func (w *watched) Perform(request *http.Request) (*http.Response, error) {
	doublings, began := w.doublings.Load(), time.Now()
	ctx, cancel := context.WithCancelCause(request.Context())
	call := &watchedCall{watched: w, ctx: ctx, cancel: cancel, path: request.URL.Path}
	heard := call.listen(cmp.Or(w.Start, w.Silence<<doublings))
	response, err := w.next.Perform(request.WithContext(ctx))
	if err = heard(err); err != nil {
		if errors.Is(err, errSilent) {
			w.doublings.Store(min(doublings+1, mostDoublings))
		}
		cancel(nil)
		return nil, err
	}
	if time.Since(began) < w.Silence {
		w.doublings.CompareAndSwap(doublings, 0)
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
