// Package childtest runs a job in another process of the test binary, which a test can kill or pause.
package childtest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

const jobVariable = "ESTHREAD_CHILDTEST_JOB"

// RunIfChild is for TestMain. In a child it carries out the job and exits, and otherwise it does nothing.
func RunIfChild[Job any](run func(Job, context.Context) error) {
	text := os.Getenv(jobVariable)
	if text == "" {
		return
	}
	var job Job
	err := json.Unmarshal([]byte(text), &job)
	if err == nil {
		err = run(job, context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Child is a job's process. Its standard error is the test's output.
type Child struct {
	Command *exec.Cmd
	// Input closes when the test's process ends, however it ends.
	Input  io.Writer
	Output *bufio.Reader
}

// Start hands the job over as JSON. The process is killed when the context or the test ends.
func Start(ctx context.Context, t testing.TB, job any) *Child {
	t.Helper()
	text, err := json.Marshal(job)
	require.NoError(t, err)
	program, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(ctx)
	command := exec.CommandContext(ctx, program)
	t.Cleanup(func() {
		cancel()
		_ = command.Wait()
	})
	command.Env = append(os.Environ(), jobVariable+"="+string(text), "GORACE=atexit_sleep_ms=0")
	command.Stderr = t.Output()
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	return &Child{Command: command, Input: input, Output: bufio.NewReader(output)}
}
