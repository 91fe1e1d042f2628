package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/adapter"
)

// longestWait is how long the start, or a write, waits for the index.
const longestWait = 30 * time.Second

type shop struct {
	db      *sql.DB
	cluster esapi.Transport
	index   string
	channel *adapter.Channel
}

// serve follows and answers requests until the context ends, or either fails.
func (s *shop) serve(ctx context.Context, listener net.Listener) error {
	if err := s.openChannel(ctx); err != nil {
		return err
	}
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	// The follower stops last, since requests that are under way may be waiting for it.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	group.Go(func() error { return s.follow(following) })
	group.Go(func() error {
		if err := s.await(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("searches may find less at first", "error", err)
		}
		slog.Info("listening", "url", "http://"+listener.Addr().String())
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		defer stopFollowing()
		grace, cancel := context.WithTimeout(following, 2*longestWait)
		defer cancel()
		return server.Shutdown(grace)
	})
	return group.Wait()
}
