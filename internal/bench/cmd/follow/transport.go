package main

import (
	"net/http"
	"sync"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/internal/bench/task"
)

// countingTransport counts in the process, since a proxy would add to the lag.
type countingTransport struct {
	client *connect.Client

	mu    sync.Mutex
	count task.Requests
}

func (t *countingTransport) Perform(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	t.count.Add(request)
	t.mu.Unlock()
	return t.client.Perform(request)
}

func (t *countingTransport) requests() task.Requests {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}
