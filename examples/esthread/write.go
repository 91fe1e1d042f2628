package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/geo/proj"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/sink"
)

// writeGrace is how long the writer goes on after Ctrl-C. The server carries out a
// request that is cut off, so only its reply makes the counts true.
const writeGrace = 5 * time.Second

type writeFlags struct {
	index    sink.FeatureIndex
	schema   string
	geometry []string
	crs      string
	workers  int

	schemaWarnings []string
}

func setupWrite(flags *pflag.FlagSet) action {
	f := writeFlags{index: sink.FeatureIndex{CopyMapping: true}}
	flags.StringVar(&f.index.IDAttribute, "id", "", "the `ATTRIBUTE` that holds the id (default: a line's _id or a feature's id)")
	flags.BoolVar(&f.index.Replace, "replace", false, "replace a document whose id exists, instead of failing")
	flags.BoolVar(&f.index.OverwriteIndex, "overwrite-index", false, "make the index anew with its definition, once the whole file has proved readable")
	flags.StringVar(&f.schema, "schema", "", "JSON `FILE` that declares a new index's attributes, or holds its mappings and settings")
	flags.BoolVar(&f.index.Unflatten, "unflatten", false, "nest attributes that are named like a.b and a{0}")
	flags.StringVar(&f.index.JSONAttribute, "json-attribute", "", "take each document from this one `ATTRIBUTE`")
	flags.StringSliceVar(&f.geometry, "geometry", nil,
		"a geometry field, as `NAME:TYPE` with geo_point or geo_shape; can be repeated (default: the index's, or geometry:geo_shape)")
	flags.StringVar(&f.crs, "crs", "", "the file's coordinate system, as `EPSG:N` (default: its crs, or WGS 84)")
	// Parallel requests race to give a new field its type, and the loser's documents can fail.
	flags.IntVar(&f.workers, "workers", 1, "send `N` requests at once; above 1, the file's order no longer decides the types of new fields")
	return func(ctx context.Context, a *app, args []string) error {
		if f.workers < 1 {
			return usagef("--workers must be at least 1, not %d", f.workers)
		}
		f.index.Name = args[0]
		options, err := f.parse(ctx, a, args[1])
		if err != nil {
			return err
		}
		return f.write(ctx, a, args[1], options)
	}
}

func (f *writeFlags) parse(ctx context.Context, a *app, file string) (options records.ReadOptions, err error) {
	options = records.ReadOptions{Projections: proj.Lookup, Strict: f.index.OverwriteIndex, IDAttribute: f.index.IDAttribute}
	for _, text := range f.geometry {
		field, err := geo.ParseField(text)
		if err != nil {
			return options, usagef("--geometry: %w", err)
		}
		f.index.Geometry = append(f.index.Geometry, field)
	}
	if f.crs != "" {
		if options.CRS, err = geo.ParseCRS(f.crs); err != nil {
			return options, usagef("--crs: %w", err)
		}
	}
	switch {
	case f.schema == "":
		return options, nil
	case f.schema == "-" && file == "-":
		return options, usagef("--schema and FILE cannot both be standard input")
	}
	schema, err := a.readSchema(ctx, f.schema)
	f.index.Body, f.schemaWarnings = schema.Body, schema.Warnings
	return options, err
}

func (f *writeFlags) write(ctx context.Context, a *app, file string, options records.ReadOptions) error {
	server, err := a.connect()
	if err != nil {
		return err
	}
	// An existing id is an error even if its document is the same.
	client, err := sink.NewClient(sink.Config{Transport: server, ReadBack: sink.ReadBackResent, Workers: f.workers, RequestTimeout: a.silence})
	if err != nil {
		return usageError{err}
	}
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	writing, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, abort) })()
	// An outage has no grace: a later batch that got through would leave a hole in the file's order.
	report := &writeReport{app: a, stop: func() { stopReading(); abort() }, ignored: map[string]bool{}}
	writer, err := client.NewFeatureWriter(writing, sink.FeatureWriterConfig{
		Indices: []sink.FeatureIndex{f.index}, Projections: proj.Lookup, OnResult: report.result, OnWarning: report.warning,
	})
	if err != nil {
		return usageError{err}
	}
	for _, text := range f.schemaWarnings {
		report.warning(sink.FeatureWarning{Index: f.index.Name, Text: "--schema: " + text})
	}
	options.Check = func(feature geo.Feature) error { return writer.Check(sink.FeatureItem{Feature: feature}) }

	err = feedWriter(reading, report, writer, file, options)
	if closing := writer.Close(writing); errors.Is(closing, eserr.ErrIndexChanged) {
		return report.finish(closing) // Any other failure has come as a result.
	}
	if err != nil && f.index.OverwriteIndex && writer.Stats().Accepted == 0 && errors.As(err, new(fileError)) {
		err = fmt.Errorf("%w; the index is untouched", err)
	}
	return report.finish(cmp.Or(ctx.Err(), report.outage, err))
}

// fileError is a file that cannot be read further.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func feedWriter(ctx context.Context, report *writeReport, writer *sink.FeatureWriter, file string, options records.ReadOptions) error {
	input, err := report.app.openText(ctx, file)
	if err != nil {
		return fileError{err}
	}
	size := int64(unknownTotal)
	if info, err := os.Stat(file); file == "-" {
		file = "standard input"
	} else if err == nil {
		size = info.Size()
	}
	bar := report.app.startProgress("bytes written", size)
	defer bar.finish()
	var done int64
	for record, err := range records.Read(input, options) {
		if err != nil {
			return fileError{fmt.Errorf("%s: %w", file, err)}
		}
		bar.add(record.End - done)
		done = record.End
		if report.record(record); record.Err != nil {
			continue
		}
		if err := writer.Add(ctx, sink.FeatureItem{Feature: record.Feature, Tag: int64(record.Line)}); err != nil {
			return err
		}
	}
	return nil
}
