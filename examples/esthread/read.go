package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-faster/jx"
	"github.com/spf13/pflag"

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
}

func setupRead(flags *pflag.FlagSet) action {
	var f readFlags
	flags.StringVar(&f.query, "query", "", "a query, or a search's body with its \"query\", \"_source\" or \"sort\", as `JSON`")
	flags.StringArrayVar(&f.types, "type", nil, "read only the mapping type of this `NAME`, on Elasticsearch 6.8; may be repeated")
	flags.BoolVar(&f.scroll, "scroll", false, "page by scroll instead of point in time")
	flags.IntVar(&f.pageSize, "page-size", 0, "at most `N` documents in a page (default 1000)")
	flags.StringVar(&f.flatten, "flatten", "", "print flat attributes, by the `MODE` all, arrays or one")
	flags.BoolVar(&f.keepJSON, "keep-json", false, "with --flatten, add the original JSON as the attribute elasticsearch_json")
	flags.StringVar(&f.format, "format", "ndjson", "the `FORMAT` to print: ndjson or geojson")
	return func(ctx context.Context, a *app, args []string) error {
		if flags.Changed("page-size") && f.pageSize < 1 {
			return usagef("--page-size must be at least 1, not %d", f.pageSize)
		}
		attributes, err := f.flattener()
		if err != nil {
			return err
		}
		switch strings.ToLower(f.format) {
		case "ndjson":
			return f.printLines(ctx, a, args, attributes)
		case "geojson":
			return f.printGeoJSON(ctx, a, args, attributes)
		}
		return usagef("--format is ndjson or geojson, not %q", f.format)
	}
}

func (f readFlags) printLines(ctx context.Context, a *app, indices []string, attributes flattener) error {
	render := func(hit source.Hit) (_ source.Hit, err error) {
		hit.Source, err = attributes(hit, hit.Source)
		return hit, err
	}
	out := bufio.NewWriterSize(a.stdout, 256<<10)
	err := readHits(ctx, a, f, indices, render, func(hit source.Hit) error {
		line, err := hitLine(out.AvailableBuffer(), hit)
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
		PageSize(f.pageSize).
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
	var bar progress
	if !a.stdout.terminal { // It would break into the documents.
		bar = a.startProgress("reading", unknownTotal)
	}
	defer bar.finish()
	if bar.bar != nil {
		// Only the bar needs the total, and the read itself reports whatever is wrong.
		if reader, err := source.NewReader(source.Config{Transport: client, SilenceLimit: a.silence, Retries: -1}); err == nil {
			if total, err := reader.Count(ctx, request); err == nil && total > 0 {
				bar.bar.ChangeMax64(total)
			}
		}
	}
	for document, err := range documents.All(ctx) {
		if err != nil {
			return err
		}
		if err := emit(document); err != nil {
			return err
		}
		bar.add(1)
	}
	return nil
}

// readLogger prints the library's remarks on slower paths.
func (a *app) readLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return attr
		},
	}))
}

// searchBody accepts a query alone as well as a search's body. No type of query has the name of one
// of the members that tell a body.
func searchBody(text string) (body json.RawMessage, sorted bool, err error) {
	if text == "" {
		return nil, false, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &members); err != nil || members == nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, false, fmt.Errorf("not JSON, at byte %d: %w", syntax.Offset, syntax)
		}
		return nil, false, errors.New(`not a JSON object, such as {"term":{"crew":1}}`)
	}
	isBody := len(members) != 1
	for _, key := range []string{"query", "_source", "sort", "size", "from", "aggs", "aggregations", "post_filter"} {
		isBody = isBody || members[key] != nil
	}
	if !isBody {
		return json.RawMessage(`{"query":` + text + `}`), false, nil
	}
	return json.RawMessage(text), members["sort"] != nil, nil
}

// hitLine is a document as one line of JSON, made in room. A source keeps its bytes, unless it spans lines.
func hitLine(room []byte, hit source.Hit) ([]byte, error) {
	line := jx.Writer{Buf: room[:0]}
	line.RawStr(`{"_index":`)
	line.Str(hit.Index)
	if hit.Type != "" {
		line.RawStr(`,"_type":`)
		line.Str(hit.Type)
	}
	line.RawStr(`,"_id":`)
	line.Str(hit.ID)
	if hit.Routing != "" {
		line.RawStr(`,"_routing":`)
		line.Str(hit.Routing)
	}
	if hit.Source != nil {
		line.RawStr(`,"_source":`)
		line.Raw(hit.Source)
	}
	if hit.Fields != nil {
		line.RawStr(`,"fields":`)
		line.Raw(hit.Fields)
	}
	if hit.Highlight != nil {
		line.RawStr(`,"highlight":`)
		line.Raw(hit.Highlight)
	}
	if bytes.IndexByte(line.Buf, '\n') >= 0 || bytes.IndexByte(line.Buf, '\r') >= 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, append(line.Buf, '}')); err != nil {
			return nil, err
		}
		return append(compact.Bytes(), '\n'), nil
	}
	return append(line.Buf, "}\n"...), nil
}
