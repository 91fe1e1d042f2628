package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// spool keeps bytes for one later reading: a few in memory, more in a temporary file.
type spool struct {
	memory bytes.Buffer
	file   *os.File
	read   int64
}

func (s *spool) Write(data []byte) (count int, err error) {
	const memoryBytes = 4 << 20
	if s.file == nil && s.memory.Len()+len(data) <= memoryBytes {
		return s.memory.Write(data)
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "esthread-*.json"); err != nil {
			return 0, fmt.Errorf("keep the input in a temporary file: %w", err)
		}
		// Where an open file can be removed, not even a killed process leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	return s.file.Write(data)
}

func (s *spool) Read(into []byte) (int, error) {
	if s.memory.Len() > 0 || s.file == nil {
		return s.memory.Read(into)
	}
	count, err := s.file.ReadAt(into, s.read)
	s.read += int64(count)
	if count > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return count, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
