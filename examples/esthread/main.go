// Esthread keeps Elasticsearch or OpenSearch indices and a SQL store in step, and reads and writes
// indices. It is a complete host of the library, built on its exported API alone.
//
// Run "esthread --help" for the commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitDifferences = 3
)

// errDifferences ends a command with exitDifferences and no message.
var errDifferences = errors.New("verify found differences")

// usageError is a command line that cannot work.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

func main() {
	// A closed pipe must be an error and not the end, so that contexts on the server are released.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C kills.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, os.Getenv))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) int {
	return newApp(stdin, stdout, stderr, getenv).run(ctx, commands, args)
}

func (a *app) run(ctx context.Context, table []command, args []string) int {
	chosen, err := a.dispatch(ctx, table, args)
	a.releaseFrom(0)
	if onlyClosedOutput(err) {
		err = nil
	}
	// A result that could not be printed is a failure, even if the command did not notice.
	if lost := a.stdout.failure(); lost != nil && (err == nil || errors.Is(err, errDifferences)) {
		err = lost
	}
	_, wrongUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errDifferences):
		return exitDifferences
	case wrongUsage:
		a.messagef("%v", err)
		_, _ = fmt.Fprintf(a.stderr, "Run \"%s --help\" for usage.\n", chosen.invocation())
		return exitUsage
	case a.timedOut.Load() && errors.Is(err, context.Canceled):
		a.messagef("stopped after %v, as --timeout says", a.timeout)
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.messagef("canceled")
	default:
		a.messagef("%v", err)
	}
	return exitFailed
}
