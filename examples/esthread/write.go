package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	index                       sink.FeatureIndex
	schema                      string
	geometry                    []string
	crs                         string
	workers                     int
	format, latitude, longitude string
	table                       tableInputFlags

	schemaWarnings []string
}

func setupWrite(flags *pflag.FlagSet) action {
	f := writeFlags{index: sink.FeatureIndex{CopyMapping: true}}
	flags.StringVar(&f.format, "format", "", "the files' `FORMAT`: csv, tsv or json (default: by their names, else JSON of any kind)")
	flags.StringVar(&f.index.IDAttribute, "id", "", "the `ATTRIBUTE` that holds the id (default: a line's _id or a feature's id)")
	flags.BoolVar(&f.index.Replace, "replace", false, "replace a document whose id exists, instead of failing")
	flags.BoolVar(&f.index.OverwriteIndex, "overwrite-index", false, "make the index anew with its definition, once the whole file has proved readable")
	flags.StringVar(&f.schema, "schema", "", "JSON `FILE` that declares a new index's attributes, or holds its mappings and settings")
	flags.BoolVar(&f.index.Unflatten, "unflatten", false, "nest attributes that are named like a.b and a{0}")
	flags.StringVar(&f.index.JSONAttribute, "json-attribute", "", "take each document from this one `ATTRIBUTE`")
	flags.StringSliceVar(&f.geometry, "geometry", nil,
		"a geometry field, as `NAME:TYPE` with geo_point or geo_shape; can be repeated (default: the index's, or geometry:geo_shape)")
	flags.StringVar(&f.latitude, "lat", "", "the `COLUMN` or attribute with a point's latitude or northing")
	flags.StringVar(&f.longitude, "lon", "", "the `COLUMN` or attribute with its longitude or easting")
	flags.StringVar(&f.crs, "crs", "", "the file's coordinate system, as `EPSG:N` (default: its crs, or WGS 84)")
	// Parallel requests race to give a new field its type, and the loser's documents can fail.
	flags.IntVar(&f.workers, "workers", 1, "send `N` requests at once; above 1, the file's order no longer decides the types of new fields")
	f.table.declare(flags)
	return func(ctx context.Context, a *app, args []string) error {
		if f.workers < 1 {
			return usagef("--workers must be at least 1, not %d", f.workers)
		}
		f.index.Name = args[0]
		options, err := f.parse(ctx, a, args[1:])
		if err != nil {
			return err
		}
		return f.write(ctx, a, args[1:], options)
	}
}

func (f *writeFlags) parse(ctx context.Context, a *app, paths []string) (options records.TableOptions, err error) {
	if f.format = strings.ToLower(f.format); !slices.Contains([]string{"", "csv", "tsv", "json", "ndjson", "geojson"}, f.format) {
		return options, usagef("--format is csv, tsv or json, not %q", f.format)
	}
	if (f.latitude == "") != (f.longitude == "") {
		return options, usagef("--lat and --lon go together")
	}
	if streams := slices.DeleteFunc(append(slices.Clone(paths), f.schema), func(path string) bool { return path != "-" }); len(streams) > 1 {
		return options, usagef("only one of --schema and the FILEs can be standard input")
	}
	if options, err = f.table.parse(f.format); err != nil {
		return options, err
	}
	options.Flat, options.ReadOptions = f.index.Unflatten, records.ReadOptions{
		Projections: proj.Lookup, Strict: f.index.OverwriteIndex, IDAttribute: f.index.IDAttribute, Changes: true,
		Latitude: f.latitude, Longitude: f.longitude,
	}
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
	if f.schema == "" {
		return options, nil
	}
	schema, err := a.readSchema(ctx, f.schema)
	f.index.Body, f.schemaWarnings = schema.Body, schema.Warnings
	return options, err
}

func (f *writeFlags) write(ctx context.Context, a *app, paths []string, options records.TableOptions) error {
	server, err := a.connect()
	if err != nil {
		return err
	}
	// An existing id is an error even if its document is the same.
	client, err := sink.NewClient(sink.Config{
		Transport: server, ReadBack: sink.ReadBackResent, Workers: f.workers, BatchItems: a.batchSize, Retry: a.retries(), RequestTimeout: a.silence,
	})
	if err != nil {
		return usageError{err}
	}
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	writing, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, abort) })()
	// An outage has no grace: a later batch that got through would leave a hole in the file's order.
	report := newWriteReport(a, func() { stopReading(); abort() })
	for _, text := range f.schemaWarnings {
		report.warning(sink.FeatureWarning{Index: f.index.Name, Text: "--schema: " + text})
	}
	var writer *sink.FeatureWriter
	options.Check = func(feature geo.Feature) error { return writer.Check(sink.FeatureItem{Feature: feature}) }
	if report.inputs, err = findInputs(paths); err == nil {
		err = f.prepare(reading, report, &options)
	}
	if errors.As(err, new(usageError)) {
		return err
	}
	if err != nil {
		return report.finish(cmp.Or(ctx.Err(), f.untouched(err)))
	}
	writer, err = client.NewFeatureWriter(writing, sink.FeatureWriterConfig{
		Indices: []sink.FeatureIndex{f.index}, Projections: proj.Lookup, OnResult: report.result, OnWarning: report.warning,
	})
	if err != nil {
		return usageError{err}
	}
	err = feedWriter(reading, report, writer, options.ReadOptions)
	if closing := writer.Close(writing); errors.Is(closing, eserr.ErrIndexChanged) {
		return report.finish(closing) // Any other failure has come as a result.
	}
	if writer.Stats().Accepted == 0 {
		err = f.untouched(err)
	}
	return report.finish(cmp.Or(ctx.Err(), report.outage, err))
}

func (f *writeFlags) untouched(err error) error {
	if f.index.OverwriteIndex && errors.As(err, new(fileError)) {
		return fmt.Errorf("%w; the index is untouched", err)
	}
	return err
}

// prepare settles what has to be known before the index is made.
func (f *writeFlags) prepare(ctx context.Context, report *writeReport, options *records.TableOptions) error {
	hasTables := slices.ContainsFunc(report.inputs, func(in *input) bool { return f.isTable(in.path) })
	if !hasTables && f.latitude == "" {
		return nil
	}
	if err := f.learnFields(ctx, report.app, options); err != nil || !hasTables {
		return err
	}
	settled, err := f.surveyTables(ctx, report.app, report.inputs, *options)
	for _, text := range settled.Warnings {
		report.fileWarning(text)
	}
	if f.index.Body != nil {
		warnOfSlips(report, settled)
	}
	if f.index.JSONAttribute == "" {
		f.index.Inferred = settled.Fields
	}
	return err
}

var actionOf = map[records.Change]sink.Action{records.Update: sink.Update, records.Delete: sink.Delete}

func feedWriter(ctx context.Context, report *writeReport, writer *sink.FeatureWriter, options records.ReadOptions) error {
	a := report.app
	for i := 0; options.Strict && i < len(report.inputs); i++ {
		if err := report.inputs[i].prove(ctx, a, options); err != nil {
			return err
		}
	}
	bar := a.startProgress("writing", totalSize(report.inputs), inBytes)
	defer bar.finish()
	var done, end int64
	for number, in := range report.inputs {
		held := len(a.releases)
		if err := in.open(ctx, a, options); err != nil {
			return err
		}
		for record, err := range in.records {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return in.fault(err)
			}
			end = record.End
			bar.show(done + end)
			tag := tagOf(number, record.Line)
			if report.record(record, tag); record.Err != nil {
				continue
			}
			if err := writer.Add(ctx, sink.FeatureItem{Feature: record.Feature, Action: actionOf[record.Change], Tag: tag}); err != nil {
				return err
			}
		}
		a.releaseFrom(held)
		done, end = done+end, 0
	}
	return nil
}
