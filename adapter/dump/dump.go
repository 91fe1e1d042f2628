package dump

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// WriteOptions holds the options of a dump.
type WriteOptions struct {
	Options
	// Indices lists names or patterns. An alias stands for its indices, whole. A data stream is refused.
	Indices []string
	// Plain leaves gzip out.
	Plain bool

	_ [0]func()
}

// Write dumps indices. After an error the output lacks its last line, so that no restore takes it.
func Write(ctx context.Context, output io.Writer, options WriteOptions) (Report, error) {
	client, err := options.connect()
	if err != nil {
		return Report{}, err
	}
	d := dumper{options: options, client: client}
	err = d.write(ctx, output)
	return d.report, err
}

type dumper struct {
	options     WriteOptions
	client      *wire.Client
	report      Report
	done, total int64
}

func (d *dumper) write(ctx context.Context, output io.Writer) error {
	first := header{Version: formatVersion, ID: strings.ToLower(rand.Text()[:16]), Created: time.Now().UTC().Truncate(time.Second)}
	target, err := d.find(ctx)
	if err != nil {
		return err
	}
	for _, index := range target.Indices {
		described, err := d.prepare(ctx, index)
		if err != nil {
			return err
		}
		first.Indices = append(first.Indices, described)
	}
	finish := func() error { return nil }
	if !d.options.Plain {
		packer, _ := gzip.NewWriterLevel(output, gzip.BestSpeed) // A higher level would set the pace.
		output, finish = packer, packer.Close
	}
	buffer := bufio.NewWriterSize(output, 256<<10)
	lines := json.NewEncoder(buffer)
	lines.SetEscapeHTML(false)
	if err := lines.Encode(first); err != nil {
		return err
	}
	last := trailer{ID: first.ID, Counts: map[string]int64{}}
	for _, index := range first.Indices {
		before := d.done
		err := d.writeDocuments(ctx, index.Name, buffer)
		last.Counts[index.Name] = d.done - before
		if d.report.Indices = append(d.report.Indices, Index{Name: index.Name, Documents: d.done - before}); err != nil {
			return err
		}
	}
	// An index that was replaced meanwhile would have another's documents under its definition.
	if err := target.Confirm(ctx, d.client); err != nil {
		return err
	}
	return cmp.Or(lines.Encode(last), buffer.Flush(), finish())
}

func (d *dumper) find(ctx context.Context) (catalog.Target, error) {
	if len(d.options.Indices) == 0 {
		return catalog.Target{}, invalid("no index is named")
	}
	target, err := catalog.Resolve(ctx, d.client, strings.Join(d.options.Indices, ","))
	if err != nil {
		return target, err
	}
	if target.Limited {
		return target, fmt.Errorf("%w: a dump takes the privilege view_index_metadata on %q", eserr.ErrForbidden, target.Name)
	}
	if target.Filtered || target.Routed {
		d.report.warnf("an alias shows only some of its indices' documents, and the dump has them all")
	}
	return target, target.RequireOpen()
}

// prepare makes an index's last writes visible, counts its documents and reads its definition.
func (d *dumper) prepare(ctx context.Context, index catalog.Index) (definition, error) {
	switch {
	case index.DataStream != "":
		return definition{}, invalid("%q is a data stream, which only its template can make: copy it, or read its documents", index.DataStream)
	case slices.ContainsFunc(index.Aliases, isMarker):
		return definition{}, invalid("the restore of %q is unfinished: run it again to its end", index.Name)
	case index.SourceDisabled:
		return definition{}, invalid("%q keeps no _source, so its documents cannot be dumped", index.Name)
	case index.SourceFiltered:
		d.report.warnf("%q keeps some fields out of _source, so the dump lacks their values", index.Name)
	}
	if err := refresh(ctx, d.client, index.Name); errors.Is(err, eserr.ErrForbidden) {
		d.report.warnf("the user may not refresh %q, so the dump can lack its latest writes", index.Name)
	} else if err != nil {
		return definition{}, err
	}
	documents, err := d.options.count(ctx, index.Name)
	if err != nil {
		return definition{}, err
	}
	d.total += documents
	described, notes, err := describe(ctx, d.client, index.Name)
	for _, note := range notes {
		d.report.warnf("%q: %s", index.Name, note)
	}
	return described, err
}

func (d *dumper) writeDocuments(ctx context.Context, index string, to *bufio.Writer) error {
	documents, err := source.NewBuilder[source.Hit]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return d.client.Transport, nil }).
		SearchRequestFn(func() source.Request { return source.Request{Indices: []string{index}} }).
		MapToItemFn(func(hit source.Hit) (source.Hit, error) { return hit, nil }).
		EnableSlicing().PageSize(d.options.BatchSize).Retry(d.options.Retry).Logger(d.options.Logger).
		Build()
	if err != nil {
		return err
	}
	for hit, err := range documents.All(ctx) {
		if err != nil {
			return err
		}
		hit.Type = ""
		line, err := hit.AppendLine(to.AvailableBuffer())
		if err == nil {
			_, err = to.Write(line)
		}
		if err != nil {
			return err
		}
		d.done++
		d.options.tell(d.done, d.total)
	}
	return nil
}

func pathOf(name string) string { return "/" + wire.Names(name)[0] }

func send(ctx context.Context, client *wire.Client, operation string, request wire.Raw) error {
	_, err := wire.Call[json.RawMessage](ctx, client, operation, func() esapi.Request { return request })
	return err
}

func refresh(ctx context.Context, client *wire.Client, index string) error {
	return send(ctx, client, fmt.Sprintf("refresh %q", index), wire.Raw{Method: http.MethodPost, Path: pathOf(index) + "/_refresh"})
}

func (o *Options) count(ctx context.Context, index string) (int64, error) {
	reader, err := source.NewReader(source.Config{Transport: o.Transport, Retry: o.Retry, SilenceLimit: o.SilenceLimit, Logger: o.Logger})
	if err != nil {
		return 0, err
	}
	return reader.Count(ctx, source.Request{Indices: []string{index}})
}

// describe leaves out what the server owns. The notes say what else is lost.
func describe(ctx context.Context, client *wire.Client, index string) (described definition, notes []string, _ error) {
	operation := fmt.Sprintf("read the definition of %q", index)
	reply, err := wire.CallChecked(ctx, client, operation, func() esapi.Request {
		return wire.Raw{Method: http.MethodGet, Path: pathOf(index)}
	}, func(reply map[string]json.RawMessage) error { return wire.Expect(operation, "index", len(reply) > 0) })
	if err != nil {
		return described, nil, err
	}
	if reply[index] == nil {
		return described, nil, fmt.Errorf("%s: %w: it is an alias or a data stream", operation, errNoIndex)
	}
	schema, err := mapping.ReadSchema(mapping.Object{{Name: "index", Value: reply[index]}}.JSON())
	if err != nil {
		return described, nil, fmt.Errorf("%s: %w", operation, err)
	}
	parts := object(schema.Body)
	return definition{
		Name: index, Settings: object(parts.Get("settings")).JSON(), Mappings: object(parts.Get("mappings")).JSON(),
		Aliases: object(object(reply[index]).Get("aliases")).JSON(),
	}, schema.Warnings, nil
}

var errNoIndex = errors.New("the name is taken")

// object gives the members of JSON that has been checked, or none if it is no object.
func object(text json.RawMessage) mapping.Object {
	members, _ := mapping.ParseObject(text)
	return members
}
