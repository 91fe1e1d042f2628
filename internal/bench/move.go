package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink"
)

// The contenders.
const (
	ours        = "esthread"
	ourCommand  = "esthread read"
	floor       = "floor"
	olivere     = "olivere"
	esapi       = "esapi"
	esutil      = "esutil"
	docappender = "docappender"
	elasticdump = "elasticdump"
	pgsync      = "pgsync"
	// reindex is the server's own.
	reindex = "reindex"
)

var contenderNames = []string{ours, ourCommand, floor, olivere, esapi, esutil, docappender, elasticdump, pgsync, reindex}

// The works of reading and writing.
const (
	reading         = "read"
	readingUpdated  = "read, 1% updated"
	readingReplayed = "read, replayed"
	writing         = "write"
	writingReplayed = "write, replayed"
)

func (b *bench) read(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	readInTurn := func(work string, c *corpus, contenders ...string) func() error {
		return func() error {
			return inTurn(b, contenders, func(contender string) error {
				return b.measure(label{work, contender}, func(t task.Task) (task.Usage, error) { return b.readWith(ctx, contender, c, t) })
			})
		}
	}
	// The server reads more slowly once a segment has deletes. Writing a document again as it was leaves one.
	updated := *c
	updated.index = b.scratchIndex()
	return b.inScratch(ctx,
		readInTurn(reading, c, ours, floor, olivere, esapi, ourCommand, elasticdump),
		func() error { return b.clone(ctx, c) },
		func() error { return b.apply(ctx, sink.Index, updated.index, orders(0, c.size, 100, 0)) },
		readInTurn(readingUpdated, &updated, ours, floor, olivere, esapi))
}

// readWith fails unless the contender got every document.
func (b *bench) readWith(ctx context.Context, contender string, c *corpus, t task.Task) (usage task.Usage, err error) {
	var got task.Tally
	want := c.tally
	t.Index, t.Name = c.index, "read"
	switch contender {
	case ours:
		usage, got, err = perform[task.Tally](ctx, b, "parts", t)
	case floor:
		usage, got, err = perform[task.Tally](ctx, b, floor, t)
		want = task.Tally{Documents: want.Documents}
	case ourCommand:
		if usage, err = b.execute(ctx, "esthread", "read", t.Index, "--url", t.URL); err == nil {
			got, err = tallyFile(b.output())
		}
	case elasticdump:
		file := filepath.Join(b.folder, "dump.ndjson")
		if usage, err = b.elasticdump(ctx, t.URL+"/"+t.Index, file, `--searchBody={"sort":["_doc"],"_source":true}`); err == nil {
			got, err = tallyFile(file)
		}
		err = errors.Join(err, os.RemoveAll(file))
	default:
		t.Name = contender + "-read"
		usage, got, err = perform[task.Tally](ctx, b, "peers", t)
	}
	if err != nil {
		return usage, err
	}
	return usage, expect("documents read", got, want)
}

func (b *bench) elasticdump(ctx context.Context, input, output string, more ...string) (task.Usage, error) {
	return b.execute(ctx, elasticdump, append(more,
		"--input="+input, "--output="+output, "--type=data", "--limit="+strconv.Itoa(task.PageSize), "--throttleInterval=0", "--noRefresh", "--quiet")...)
}

func tallyFile(path string) (tally task.Tally, err error) {
	err = task.EachLine(path, func(line []byte) error {
		var hit struct {
			ID     string          `json:"_id"`
			Source json.RawMessage `json:"_source"`
		}
		err := json.Unmarshal(line, &hit)
		tally.Add(hit.ID, hit.Source)
		return err
	})
	return tally, err
}

func (b *bench) write(ctx context.Context, documents int) error {
	c, err := b.corpus(documents)
	if err != nil {
		return err
	}
	contenders := []string{ours, floor, docappender, esutil, olivere}
	if b.round == 1 { // It takes as long as two of the others, and no target rests on it.
		contenders = append(contenders, elasticdump)
	}
	return inTurn(b, contenders, func(contender string) error {
		return b.measure(label{writing, contender}, func(t task.Task) (task.Usage, error) { return b.fillIndex(ctx, contender, c, t) })
	})
}

// fillIndex has a contender write a new index, and fails unless that then holds every document.
func (b *bench) fillIndex(ctx context.Context, contender string, c *corpus, t task.Task) (usage task.Usage, err error) {
	err = b.inScratch(ctx,
		func() error { return b.server.create(ctx, t.Index) },
		func() (err error) {
			usage, err = b.writeWith(ctx, contender, c, t)
			return err
		},
		func() error { return b.server.expectCount(ctx, t.Index, c.size) })
	return usage, err
}

func (b *bench) writeWith(ctx context.Context, contender string, c *corpus, t task.Task) (usage task.Usage, err error) {
	program := "parts"
	t.File, t.Name = c.file, "write"
	switch contender {
	case ours:
	case floor:
		program = floor
		if t.File, err = c.bulkFile("documents", appendBulkLines); err != nil {
			return usage, err
		}
	case elasticdump:
		return b.elasticdump(ctx, c.file, t.URL+"/"+t.Index, "--concurrency="+strconv.Itoa(task.Workers))
	default:
		program, t.Name = "peers", contender+"-write"
	}
	usage, got, err := perform[task.Tally](ctx, b, program, t)
	if err != nil {
		return usage, err
	}
	return usage, expect("documents written", got.Documents, c.tally.Documents)
}

// bulkFile is the floor's input, made when it is first needed.
func (c *corpus) bulkFile(kind string, render func([]byte, document) ([]byte, error)) (string, error) {
	path := c.file + "." + kind
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, c.writeFile(path, render)
}

func appendBulkLines(lines []byte, d document) ([]byte, error) {
	return fmt.Appendf(lines, `{"index":{"_id":%q}}`+"\n%s\n", d.id, d.source), nil
}
