// Package devserver gives tests Temporal's development server, from conda-forge and on loopback.
package devserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/esthread/esthread/internal/testenv"
)

// ShortHistory is the number of events at which the server suggests that a workflow continue as new. It
// is so low that most operations do.
const ShortHistory = 100

// script runs the server until standard input closes, which the kernel sees to when the test process ends.
const script = `"$@" </dev/null & read -r _; kill -9 $!`

// lifeline is the script's standard input. It is kept here so that no finalizer closes it.
var lifeline io.Closer

var address = sync.OnceValues(func() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	return start(ctx)
})

// Address starts the test process's server if need be, and returns its host and port.
func Address(t testing.TB) string {
	t.Helper()
	hostPort, err := address()
	if err != nil {
		t.Fatalf("no Temporal to test on: %v", err)
	}
	return hostPort
}

// Dial connects to a server, and logs nothing.
func Dial(ctx context.Context, hostPort string) (client.Client, error) {
	return client.DialContext(ctx, client.Options{HostPort: hostPort, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

func start(ctx context.Context) (string, error) {
	prefix, err := testenv.Environment{Name: "temporal-1.7.0", Packages: []string{"temporalio-cli=1.7.0"}}.Install(ctx, slog.Default())
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	hostPort := listener.Addr().String()
	_, port, err := net.SplitHostPort(hostPort)
	if err := errors.Join(err, listener.Close()); err != nil {
		return "", err
	}
	output, err := os.CreateTemp("", "esthread-temporal-")
	if err != nil {
		return "", err
	}
	defer func() { _ = errors.Join(output.Close(), os.Remove(output.Name())) }()

	command := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", script, "devserver",
		filepath.Join(prefix, "bin", "temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--disable-config-file", "--disable-config-env",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false", // It would call its makers.
		"--dynamic-config-value", "limit.historyCount.suggestContinueAsNew="+strconv.Itoa(ShortHistory))
	command.Stdout, command.Stderr = output, output
	if lifeline, err = command.StdinPipe(); err != nil {
		return "", err
	}
	if err := testenv.StartDetached(command, nil); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := backoff.Retry(func() error { return answers(ctx, hostPort) }, backoff.WithContext(backoff.NewConstantBackOff(100*time.Millisecond), ctx)); err != nil {
		_ = lifeline.Close()
		testenv.KillGroup(command)
		said, _ := os.ReadFile(output.Name())
		return "", fmt.Errorf("the server did not start: %w\n%s", err, testenv.Tail(said))
	}
	return hostPort, nil
}

// answers succeeds once the default namespace can be used.
func answers(ctx context.Context, hostPort string) error {
	temporal, err := Dial(ctx, hostPort)
	if err != nil {
		return err
	}
	defer temporal.Close()
	_, err = temporal.DescribeTaskQueue(ctx, "ready", enums.TASK_QUEUE_TYPE_WORKFLOW)
	return err
}
