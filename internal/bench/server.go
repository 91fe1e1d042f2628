package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/bench/task"
)

// javaOptions undo estest's, which favour a quick start. Java reads _JAVA_OPTIONS after its command line.
const javaOptions = "-Xms3g -Xmx3g -XX:+AlwaysPreTouch -XX:-UseSerialGC -XX:+UseG1GC -XX:TieredStopAtLevel=4"

type server struct{ *connect.Client }

func (s *server) start(ctx context.Context, url string) (stop func() error, err error) {
	stop = func() error { return nil }
	if url == "" {
		const version = "ESTHREAD_TEST_OPENSEARCH"
		err := errors.Join(os.Setenv("_JAVA_OPTIONS", javaOptions), os.Unsetenv("ESTHREAD_TEST_URL"), os.Unsetenv("ESTHREAD_TEST_ELASTICSEARCH"),
			os.Setenv(version, cmp.Or(os.Getenv(version), "3.5.0")))
		if err != nil {
			return nil, err
		}
		own, err := estest.Launch(ctx, estest.Options{Logger: slog.Default()})
		if err != nil {
			return nil, err
		}
		url, stop = own.URL(), own.Close
	}
	if s.Client, err = connect.New(connect.Config{URL: url}); err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}

func call[Reply any](ctx context.Context, s server, method, path, body string) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.Perform(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, text)
	}
	err = json.Unmarshal(text, &reply)
	return reply, err
}

func (s server) do(ctx context.Context, method, path, body string) error {
	_, err := call[struct{}](ctx, s, method, path, body)
	return err
}

func (s server) describe(ctx context.Context) (string, error) {
	reply, err := call[struct {
		Nodes map[string]struct {
			Version string
			JVM     struct {
				Version    string
				Collectors []string `json:"gc_collectors"`
				Mem        struct {
					Heap int64 `json:"heap_max_in_bytes"`
				}
			}
		}
	}](ctx, s, http.MethodGet, "/_nodes/jvm", "")
	description := fmt.Sprintf("%s on %s/%s with %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, node := range reply.Nodes {
		description += fmt.Sprintf("; server %s on Java %s (%s) with a heap of %d MiB",
			node.Version, node.JVM.Version, strings.Join(node.JVM.Collectors, ", "), node.JVM.Mem.Heap>>20)
	}
	return description, err
}

func (s server) create(ctx context.Context, index string) error {
	return s.do(ctx, http.MethodPut, "/"+index, fmt.Sprintf(`{"settings":{"number_of_shards":%d,"number_of_replicas":0}}`, task.Shards))
}

// drop deletes the indices whose names begin with prefix, by name because Elasticsearch refuses a wildcard.
func (s server) drop(ctx context.Context, prefix string) error {
	indices, err := call[map[string]struct{}](ctx, s, http.MethodGet, "/"+prefix+"*/_alias", "")
	for index := range indices {
		err = errors.Join(err, s.do(ctx, http.MethodDelete, "/"+index, ""))
	}
	return err
}

func (s server) expectCount(ctx context.Context, index string, want int) error {
	if err := s.do(ctx, http.MethodPost, "/"+index+"/_refresh", ""); err != nil {
		return err
	}
	reply, err := call[struct{ Count int }](ctx, s, http.MethodGet, "/"+index+"/_count", "")
	if err != nil {
		return err
	}
	return expect("documents in "+index, reply.Count, want)
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
	}
	return nil
}
