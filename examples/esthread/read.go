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

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-faster/jx"
	"github.com/spf13/pflag"

	"github.com/esthread/esthread/source"
)

type readFlags struct {
	query    string
	scroll   bool
	pageSize int
}

func setupRead(flags *pflag.FlagSet) action {
	var f readFlags
	flags.StringVar(&f.query, "query", "", "a query, or a search's body with its \"query\", \"_source\" or \"sort\", as `JSON`")
	flags.BoolVar(&f.scroll, "scroll", false, "page by scroll instead of point in time")
	flags.IntVar(&f.pageSize, "page-size", 0, "at most `N` documents in a page (default 1000)")
	return func(ctx context.Context, a *app, args []string) error {
		if flags.Changed("page-size") && f.pageSize < 1 {
			return usagef("--page-size must be at least 1, not %d", f.pageSize)
		}
		out := bufio.NewWriterSize(a.stdout, 256<<10)
		err := f.read(ctx, a, args, hitLine, func(line []byte) error {
			_, err := out.Write(line)
			return err
		})
		return cmp.Or(err, out.Flush())
	}
}

// read renders each document, on several goroutines, and emits the results on this one.
func (f readFlags) read(ctx context.Context, a *app, indices []string, render func(source.Hit) ([]byte, error), emit func([]byte) error) error {
	body, sorted, err := searchBody(f.query)
	if err != nil {
		return usagef("--query: %v", err)
	}
	request := source.Request{Indices: indices, Body: body}
	client, err := a.connect()
	if err != nil {
		return err
	}
	builder := source.NewBuilder[[]byte]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return client, nil }).
		SearchRequestFn(func() source.Request { return request }).
		MapToItemFn(render).
		PageSize(f.pageSize).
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
	bar := a.startProgress("reading", unknownTotal)
	defer bar.finish()
	if bar.bar != nil {
		// Only the bar needs the total, and the read itself reports whatever is wrong.
		if reader, err := source.NewReader(source.Config{Transport: client, Retries: -1}); err == nil {
			if total, err := reader.Count(ctx, request); err == nil && total > 0 {
				bar.bar.ChangeMax64(total)
			}
		}
	}
	for text, err := range documents.All(ctx) {
		if err != nil {
			return err
		}
		if err := emit(text); err != nil {
			return fmt.Errorf("print the documents: %w", err)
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

// hitLine is a document as one line of JSON. A source keeps its bytes, unless it spans lines.
func hitLine(hit source.Hit) ([]byte, error) {
	line := jx.Writer{Buf: make([]byte, 0, len(hit.Index)+len(hit.ID)+len(hit.Routing)+len(hit.Source)+64)}
	line.RawStr(`{"_index":`)
	line.Str(hit.Index)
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
	if bytes.IndexByte(line.Buf, '\n') >= 0 || bytes.IndexByte(line.Buf, '\r') >= 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, append(line.Buf, '}')); err != nil {
			return nil, err
		}
		return append(compact.Bytes(), '\n'), nil
	}
	return append(line.Buf, "}\n"...), nil
}
