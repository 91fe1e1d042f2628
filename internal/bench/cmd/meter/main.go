// Meter runs the command in its later arguments, and writes what that cost to the file in its first.
//
// Linux starts a process's peak memory at its parent's, so the parent must be as small as this.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/esthread/esthread/internal/bench/task"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) < 3 {
		return errors.New("usage: meter FILE COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := exec.CommandContext(ctx, os.Args[2], os.Args[3:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	began := time.Now()
	if err := command.Run(); err != nil {
		return err
	}
	state := command.ProcessState
	usage := task.Usage{Wall: time.Since(began), CPU: state.UserTime() + state.SystemTime(), PeakBytes: state.SysUsage().(*syscall.Rusage).Maxrss}
	if runtime.GOOS != "darwin" {
		usage.PeakBytes *= 1024
	}
	encoded, err := json.Marshal(usage)
	if err != nil {
		return err
	}
	return os.WriteFile(os.Args[1], encoded, 0o600)
}
