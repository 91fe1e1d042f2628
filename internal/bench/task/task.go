// Package task is what the benchmark and its contenders, each a process of its own, say to each other.
package task

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"time"
)

// Shards is the number of shards of every index with documents, and so of a peer's slices.
const Shards = 2

// Task is a contender's one argument, as JSON.
type Task struct {
	// Name picks the work within the program.
	Name       string
	URL, Index string
	// File holds the documents to write, and Database is a SQLite file.
	File, Database string
	// Postgres, if set, is the URL of the database that holds the thread and the ledger instead.
	Postgres string
	// Mirror makes the channel one-way.
	Mirror   bool
	Compress bool
	// Profile, if set, begins the paths of a CPU and an allocation profile.
	Profile string
}

// ControlIndex is the control index of the task's channel.
func (t Task) ControlIndex() string { return t.Index + "-control" }

// RelationsIndex is the relations index of the task's channel.
func (t Task) RelationsIndex() string { return t.Index + "-relations" }

// CopyIndex is the target of the task's copy.
func (t Task) CopyIndex() string { return t.Index + "-copy" }

// Alias is the one that the task's copy swaps.
func (t Task) Alias() string { return t.Index + "-alias" }

// The names of the channel, its shape and the commit log.
const (
	Channel = "bench"
	Shape   = "order"
	Log     = "orders"
)

// Tally sums up documents in any order.
type Tally struct {
	Documents, SourceBytes int64
	IDs                    uint64
}

// Add counts a document.
func (t *Tally) Add(id string, source []byte) {
	const prime = 1099511628211
	var hash uint64
	for i := range len(id) {
		hash = (hash ^ uint64(id[i])) * prime
	}
	t.Documents++
	t.SourceBytes += int64(len(source))
	t.IDs += hash
}

// Merge adds another tally.
func (t *Tally) Merge(other Tally) {
	t.Documents += other.Documents
	t.SourceBytes += other.SourceBytes
	t.IDs += other.IDs
}

// Usage is what a process cost.
type Usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
}

// IDLength is the length of every document's id.
const IDLength = 20

// A line of a documents file is one that elasticdump reads, with its parts at fixed places.
const (
	beforeID     = `{"_id":"`
	beforeSource = `","_source":`
)

// AppendLine adds a line of a documents file.
func AppendLine(lines []byte, id string, source []byte) []byte {
	return fmt.Appendf(lines, "%s%s%s%s}\n", beforeID, id, beforeSource, source)
}

// EachDocument streams a documents file. A source is valid until take returns.
func EachDocument(path string, take func(id string, source []byte) error) error {
	return EachLine(path, func(line []byte) error {
		const idEnd = len(beforeID) + IDLength
		return take(string(line[len(beforeID):idEnd]), line[idEnd+len(beforeSource):len(line)-1])
	})
}

// EachLine streams a file. A line is valid until take returns.
func EachLine(path string, take func(line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 256<<10), 1<<20)
	for lines.Scan() {
		if err := take(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// Main carries out the task in the arguments, and prints its outcome as JSON.
func Main[T any](works map[string]func(context.Context, Task) (T, error)) {
	if err := run(works); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run[T any](works map[string]func(context.Context, Task) (T, error)) (err error) {
	var task Task
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &task) != nil || works[task.Name] == nil {
		return errors.New("this program is started by the benchmark: run make bench")
	}
	if task.Profile != "" {
		stop, failure := startProfiles(task.Profile)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	outcome, err := works[task.Name](context.Background(), task)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(outcome)
}

func startProfiles(prefix string) (stop func() error, err error) {
	cpu, err := os.Create(prefix + ".cpu.prof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		allocations, err := os.Create(prefix + ".allocs.prof")
		if err != nil {
			return err
		}
		return errors.Join(cpu.Close(), pprof.Lookup("allocs").WriteTo(allocations, 0), allocations.Close())
	}, pprof.StartCPUProfile(cpu)
}
