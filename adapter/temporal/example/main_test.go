package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/temporal/internal/devserver"
	"github.com/esthread/esthread/internal/pgtest"
)

func TestAWorkerPublishesWhatAnotherCommandAsksFor(t *testing.T) {
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, "PUT", index+"/_doc/1?refresh", `{"crew":1}`)
	s := settings{temporal: devserver.Address(t), url: server.URL(), thread: pgtest.URL(t), channel: index, indices: index + ":starship"}

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx, "work", nil) }()
	var out strings.Builder
	require.NoError(t, s.run(t.Context(), "publish", &out))
	require.Equal(t, "succeeded: 1 created, 0 updated, 0 deleted, 0 in sync\n", out.String())
	stop()
	require.NoError(t, <-ended)
}
