// Package spillsort puts records in order with a few megabytes of memory, and a temporary file.
package spillsort

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

// Sorter gathers records, and must be closed. It is not safe for concurrent use.
type Sorter struct {
	// RunBytes is how much is sorted in memory, and FileBytes the size at which the file takes no more.
	RunBytes, FileBytes int

	// arena holds the records of the run in memory, each after its length, and starts says where they begin.
	arena  []byte
	starts []int32
	file   *os.File
	// ends says where each run in the file ends.
	ends []int64
}

// Add copies a record, and reports whether there is room for more. There is none where the file is
// full or cannot be written, and then only the order suffers: nothing that was added is lost.
func (s *Sorter) Add(record []byte) (room bool) {
	s.starts = append(s.starts, int32(len(s.arena)))
	s.arena = append(binary.AppendUvarint(s.arena, uint64(len(record))), record...)
	return len(s.arena) < s.RunBytes || s.fileSize() < int64(s.FileBytes) && s.spill() == nil
}

func (s *Sorter) fileSize() int64 {
	if len(s.ends) == 0 {
		return 0
	}
	return s.ends[len(s.ends)-1]
}

// at gives a record in the arena, with and without its length.
func (s *Sorter) at(start int32) (framed, record []byte) {
	size, width := binary.Uvarint(s.arena[start:])
	framed = s.arena[start:][:width+int(size)]
	return framed, framed[width:]
}

func (s *Sorter) sortRun() {
	slices.SortFunc(s.starts, func(a, b int32) int {
		_, first := s.at(a)
		_, second := s.at(b)
		return bytes.Compare(first, second)
	})
}

func (s *Sorter) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "esthread-sort-")
		if err != nil {
			return err
		}
		_ = os.Remove(file.Name()) // Where an open file can be removed, not even a kill leaves it behind.
		s.file = file
	}
	s.sortRun()
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.fileSize()), 256<<10)
	for _, start := range s.starts {
		framed, _ := s.at(start)
		_, _ = out.Write(framed) // Flush repeats the error.
	}
	if err := out.Flush(); err != nil {
		return err
	}
	s.ends = append(s.ends, s.fileSize()+int64(len(s.arena)))
	s.arena, s.starts = s.arena[:0], s.starts[:0]
	return nil
}

// Drain gives the records in the order of their bytes, each in memory of its own, and empties the sorter.
func (s *Sorter) Drain() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		runs, err := s.openRuns()
		s.arena, s.starts, s.ends = nil, nil, nil
		for heap.Init(&runs); err == nil && len(runs) > 0; {
			if !yield(runs[0].head, nil) {
				return
			}
			runs[0].head, err = runs[0].next()
			if errors.Is(err, io.EOF) {
				err = nil
				heap.Pop(&runs)
			} else {
				heap.Fix(&runs, 0)
			}
		}
		if err != nil {
			yield(nil, fmt.Errorf("read a temporary file: %w", err))
		}
	}
}

func (s *Sorter) openRuns() (runs runHeap, err error) {
	if len(s.starts) > 0 && s.file != nil && s.spill() == nil {
		s.arena = nil // The merge then holds next to no memory.
	}
	var start int64
	for _, end := range s.ends {
		in := bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 64<<10)
		runs, start = append(runs, &run{next: func() ([]byte, error) { return readRecord(in) }}), end
	}
	if len(s.starts) > 0 {
		s.sortRun()
		held := Sorter{arena: s.arena, starts: s.starts}
		runs = append(runs, &run{next: held.takeFirst})
	}
	for _, r := range runs {
		r.head, err = r.next()
		if err != nil {
			return nil, err
		}
	}
	return runs, nil
}

func (s *Sorter) takeFirst() ([]byte, error) {
	if len(s.starts) == 0 {
		return nil, io.EOF
	}
	_, record := s.at(s.starts[0])
	s.starts = s.starts[1:]
	return bytes.Clone(record), nil
}

func readRecord(in *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	record := make([]byte, size)
	if _, err := io.ReadFull(in, record); err != nil {
		return nil, fmt.Errorf("a record is cut short: %v", err) //nolint:errorlint // It must not pass for the run's end.
	}
	return record, nil
}

// Close removes the file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// run is some records in order, of which head is the next.
type run struct {
	head []byte
	next func() ([]byte, error)
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return bytes.Compare(h[i].head, h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(any)          { panic("runs are only ever taken") }
func (h *runHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
