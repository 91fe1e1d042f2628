package verify

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// logFile buffers a log's output, and makes it safe on request. After a failure it stays failed,
// because what follows a torn entry could not be read.
type logFile struct {
	to     io.Writer
	buffer *bufio.Writer
	size   int
	failed error
}

func newLogFile(to io.Writer) *logFile {
	return &logFile{to: to, buffer: bufio.NewWriterSize(to, 64<<10)}
}

func (f *logFile) Write(data []byte) (int, error) {
	f.size += len(data)
	return f.buffer.Write(data)
}

// save calls write, and returns once its output is as safe as the writer can make it.
func (f *logFile) save(write func() error) error {
	if f.failed != nil {
		return f.failed
	}
	before := f.size
	err := write()
	if err == nil && f.size > before {
		err = f.flush()
	}
	if err != nil {
		f.failed = fmt.Errorf("write the item log: %w", err)
	}
	return f.failed
}

func (f *logFile) flush() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	if buffered, ok := f.to.(interface{ Flush() error }); ok {
		if err := buffered.Flush(); err != nil {
			return err
		}
	}
	if file, ok := f.to.(interface{ Sync() error }); ok {
		// A pipe or a terminal is a file that cannot be synced.
		if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOTTY) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}
