package main

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/source"
)

type readFlags struct {
	query    string
	types    []string
	scroll   bool
	pageSize int
	flatten  string
	format   string
	keepJSON bool
	limit    int64
	table    tableOutputFlags

	// out is standard output or the file, once that is open.
	out io.Writer
}

func setupRead(flags *pflag.FlagSet) action {
	var f readFlags
	flags.StringVar(&f.query, "query", "", "a query, or a search's body with its \"query\", \"_source\" or \"sort\", as `JSON` or @FILE")
	flags.Int64Var(&f.limit, "limit", 0, "stop after `N` documents")
	path := outputFlag(flags)
	flags.StringVar(&f.format, "format", "ndjson", "the `FORMAT`: ndjson, csv, tsv or geojson, unless the output's name tells it")
	flags.StringVar(&f.flatten, "flatten", "", "print flat attributes, by the `MODE` all, arrays or one; a table has all")
	flags.BoolVar(&f.keepJSON, "keep-json", false, "with --flatten, add the original JSON as the attribute elasticsearch_json")
	f.table.declare(flags)
	flags.StringArrayVar(&f.types, "type", nil, "read only the mapping type of this `NAME`, on Elasticsearch 6.8; may be repeated")
	flags.BoolVar(&f.scroll, "scroll", false, "page by scroll instead of point in time")
	flags.IntVar(&f.pageSize, "page-size", 0, "at most `N` documents in a page (default: --batch-size)")
	return func(ctx context.Context, a *app, indices []string) (err error) {
		if flags.Changed("page-size") && f.pageSize < 1 {
			return usagef("--page-size must be at least 1, not %d", f.pageSize)
		}
		if flags.Changed("limit") && f.limit < 1 {
			return usagef("--limit must be at least 1, not %d", f.limit)
		}
		if byName := extensionOf(*path); !flags.Changed("format") && slices.Contains([]string{".csv", ".tsv", ".geojson"}, byName) {
			f.format = byName[1:]
		}
		if !flags.Changed("format") && slices.Contains(workbookExtensions, extensionOf(*path)) {
			return usagef("%s would be no workbook: name a .csv file, which a spreadsheet opens", *path)
		}
		if f.query, err = a.readQuery(ctx, f.query); err != nil {
			return err
		}
		printer, err := f.printer(flags)
		if err != nil {
			return err
		}
		return a.writeTo(*path, isGzipName(*path), func(out io.Writer) error {
			f.out = out
			return printer(f, ctx, a, indices)
		})
	}
}

// printer chooses by the format.
func (f *readFlags) printer(flags *pflag.FlagSet) (func(readFlags, context.Context, *app, []string) error, error) {
	switch f.format = strings.ToLower(f.format); {
	case f.format == "csv" || f.format == "tsv":
		return readFlags.printTable, nil
	case f.format != "ndjson" && f.format != "geojson":
		return nil, usagef("--format is ndjson, csv, tsv or geojson, not %q", f.format)
	case slices.ContainsFunc(tableOutputFlagNames, flags.Changed):
		return nil, usagef(`--%s go with --format csv or tsv; to choose the fields of JSON, give "_source" in --query`, strings.Join(tableOutputFlagNames, ", --"))
	case f.format == "geojson":
		return readFlags.printGeoJSON, nil
	}
	return readFlags.printLines, nil
}

func (f readFlags) printLines(ctx context.Context, a *app, indices []string) error {
	attributes, err := f.flattener()
	if err != nil {
		return err
	}
	render := func(hit source.Hit) (_ source.Hit, err error) {
		hit.Source, err = attributes(hit, hit.Source)
		return hit, err
	}
	out := bufio.NewWriterSize(f.out, 256<<10)
	err = readHits(ctx, a, f, indices, render, func(hit source.Hit) error {
		line, err := hit.AppendLine(out.AvailableBuffer())
		if err == nil {
			_, err = out.Write(line)
		}
		return err
	})
	return cmp.Or(err, out.Flush())
}

// readHits renders each document, on several goroutines, and emits the results on this one.
func readHits[T any](ctx context.Context, a *app, f readFlags, indices []string, render func(source.Hit) (T, error), emit func(T) error) error {
	body, sorted, err := searchBody(f.query)
	if err != nil {
		return usagef("--query: %v", err)
	}
	request := source.Request{Indices: indices, Body: body, Types: f.types}
	client, err := a.connect()
	if err != nil {
		return err
	}
	var seen sync.Map
	builder := source.NewBuilder[T]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return client, nil }).
		SearchRequestFn(func() source.Request { return request }).
		MapToItemFn(func(hit source.Hit) (none T, _ error) {
			if _, again := seen.LoadOrStore(hit.Index, true); !again {
				if err := a.warnOfExcluded(ctx, client, hit.Index); err != nil {
					return none, err
				}
			}
			return render(hit)
		}).
		PageSize(f.pageFor(a)).
		Retry(a.readRetries()).
		SilenceLimit(a.silence).
		Logger(a.readLogger())
	if !sorted {
		builder.EnableSlicing()
	}
	if f.scroll {
		builder.EnableScroll()
	}
	documents, err := builder.Build()
	if err != nil {
		return err
	}
	bar := f.startProgress(ctx, a, client, request)
	defer bar.finish()
	var count int64
	for document, err := range documents.All(ctx) {
		if err != nil {
			return err
		}
		if err := emit(document); err != nil {
			return err
		}
		if count++; count == f.limit {
			break
		}
		bar.show(count)
	}
	return nil
}

func (f readFlags) pageFor(a *app) int {
	const usualPage = 1000
	if size := cmp.Or(f.pageSize, a.batchSize); f.limit == 0 || f.limit >= int64(cmp.Or(size, usualPage)) {
		return size
	}
	return int(f.limit)
}

func (f readFlags) startProgress(ctx context.Context, a *app, client esapi.Transport, request source.Request) *progress {
	if !a.showsProgress() || a.stdout.terminal && f.out == io.Writer(a.stdout) { // It would break into the documents.
		return nil
	}
	// Only the bar needs the total, and the read itself reports whatever is wrong.
	var total int64
	if reader, err := source.NewReader(source.Config{Transport: client, SilenceLimit: a.silence, Retry: &esretry.Policy{}}); err == nil {
		total, _ = reader.Count(ctx, request)
	}
	return a.startProgress("reading", min(total, cmp.Or(f.limit, total)), inRecords)
}
