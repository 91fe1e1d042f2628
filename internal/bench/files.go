package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/esthread/esthread/internal/bench/task"
)

// The works of the command on files.
const (
	exportingLines = "read to JSON lines"
	exportingTable = "read to CSV"
	dumpingPlain   = "dump, plain"
	dumpingGzipped = "dump, gzipped"

	loadingLines     = "write of JSON lines"
	loadingFlatLines = "write of flat JSON lines"
	loadingTable     = "write of CSV"
	restoringPlain   = "restore, plain"
	restoringGzipped = "restore, gzipped"
)

// fileWork is a command that makes a file, or one that loads it.
type fileWork struct {
	work, file string
	arguments  []string
}

func (b *bench) files(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(b.folder, "files")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	run := func(w fileWork, t task.Task) (task.Usage, error) {
		return b.execute(ctx, "esthread", append(w.arguments, filepath.Join(folder, w.file), "--url", t.URL)...)
	}
	// The same records as the table has.
	if _, err := run(fileWork{"", "flat.ndjson", []string{"read", c.index, "--flatten", "all", "--output"}}, b.scratchTask()); err != nil {
		return err
	}
	// What each of these has made is checked by loading it.
	err = inTurn(b, []fileWork{
		{exportingLines, "orders.ndjson", []string{"read", c.index, "--output"}},
		{exportingTable, "orders.csv", []string{"read", c.index, "--output"}},
		{dumpingPlain, "dump.ndjson", []string{"dump", c.index}},
		{dumpingGzipped, "dump.ndjson.gz", []string{"dump", c.index}},
	}, func(w fileWork) error {
		return b.measure(label{w.work, ours}, func(t task.Task) (task.Usage, error) { return run(w, t) })
	})
	if err != nil {
		return err
	}
	index := b.scratchIndex()
	write, restore := []string{"write", "--workers", strconv.Itoa(task.Workers), index}, []string{"restore", "--as", index}
	return inTurn(b, []fileWork{
		{loadingLines, "orders.ndjson", write}, {restoringPlain, "dump.ndjson", restore}, {restoringGzipped, "dump.ndjson.gz", restore},
		{loadingFlatLines, "flat.ndjson", write}, {loadingTable, "orders.csv", write},
	}, func(w fileWork) error {
		return b.measure(label{w.work, ours}, func(t task.Task) (usage task.Usage, err error) {
			err = b.inScratch(ctx,
				func() error {
					if w.work != loadingFlatLines && w.work != loadingTable {
						return nil // The others bring their index's definition.
					}
					return b.server.create(ctx, index)
				},
				func() (err error) { usage, err = run(w, t); return err },
				func() error { return b.server.expectCount(ctx, index, c.size) })
			return usage, err
		})
	})
}

func fileTargets(r results) []target {
	our := func(work string) figure { return r.figure(wall, work, ours) }
	all := []target{
		{"Write of CSV: time over that of the same records as JSON lines", our(loadingTable).over(our(loadingFlatLines)), atMost(1.2)},
		{"Dump without gzip: time over the read command's", our(dumpingPlain).over(our(exportingLines)), atMost(1.2)},
		{"Restore without gzip: time over the write command's", our(restoringPlain).over(our(loadingLines)), atMost(1.2)},
	}
	for _, work := range []string{loadingTable, exportingTable, dumpingGzipped, restoringGzipped} {
		all = append(all, target{"Peak MB: " + work, r.figure(peak, work, ours), atMost(64)})
	}
	return all
}
