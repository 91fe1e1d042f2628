package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// openText opens a FILE argument, or standard input for "-", as UTF-8 without a byte order mark.
// Invalid bytes pass unchanged, for the parser to name their line. Reading ends when ctx does, and
// the file is closed when the command ends.
func (a *app) openText(ctx context.Context, name string) (io.Reader, error) {
	input := a.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		a.releases = append(a.releases, func() { _ = file.Close() })
		input = file
	}
	// A read from a terminal or an idle pipe cannot be interrupted, so it is left to a goroutine.
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	a.releases = append(a.releases, func() {
		stop()
		_ = reader.Close()
	})
	go func() {
		_, err := io.Copy(writer, transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// errOutputClosed tells a reader that has had enough from a broken connection to a server.
var errOutputClosed = errors.New("standard output was closed")

// output is standard output, unbuffered and safe for concurrent use.
type output struct {
	terminal bool

	mu     sync.Mutex
	to     io.Writer
	failed error
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	written, err := o.to.Write(data)
	switch {
	case err == nil:
		return written, nil
	case closedPipe(err):
		return written, errOutputClosed
	}
	o.failed = fmt.Errorf("print the result: %w", err)
	return written, o.failed
}

// failure is the last error other than a closed pipe.
func (o *output) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failed
}

func closedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
}

// onlyClosedOutput reports whether nothing else went wrong.
func onlyClosedOutput(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(part error) bool { return !onlyClosedOutput(part) })
	}
	if inner := errors.Unwrap(err); inner != nil {
		return onlyClosedOutput(inner)
	}
	return errors.Is(err, errOutputClosed)
}
