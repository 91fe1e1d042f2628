package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// Spool keeps bytes for later readings: a few in memory, more in a temporary file. The zero value is empty.
type Spool struct {
	memory bytes.Buffer
	file   *os.File
	filed  int64
}

// Write implements [io.Writer].
func (s *Spool) Write(data []byte) (count int, err error) {
	const memoryBytes = 4 << 20
	if s.file == nil && s.memory.Len()+len(data) <= memoryBytes {
		return s.memory.Write(data)
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "esthread-*"); err != nil {
			return 0, fmt.Errorf("keep the input in a temporary file: %w", err)
		}
		// Where an open file can be removed, not even a killed process leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	count, err = s.file.Write(data)
	s.filed += int64(count)
	return count, err
}

// Size is the number of bytes that were written.
func (s *Spool) Size() int64 { return int64(s.memory.Len()) + s.filed }

// Reader gives all that has been written so far.
func (s *Spool) Reader() io.Reader {
	return io.MultiReader(bytes.NewReader(s.memory.Bytes()), io.NewSectionReader(s.file, 0, s.filed))
}

// Close removes the file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
