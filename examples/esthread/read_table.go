package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/geo/proj"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/source"
)

type tableOutputFlags struct {
	options        records.TableWriterOptions
	delimiter, crs string
	mark           bool
}

var tableOutputFlagNames = []string{"fields", "crs", "delimiter", "bom", "raw"}

func (t *tableOutputFlags) declare(flags *pflag.FlagSet) {
	flags.StringSliceVar(&t.options.Fields, "fields", nil, "the table's columns, as a `LIST` like _id,title,address (default: all)")
	flags.StringVar(&t.crs, "crs", "", "the table's coordinate system, as `EPSG:N` (default: WGS 84)")
	flags.StringVar(&t.delimiter, "delimiter", "", "the `CHARACTER` between the table's cells")
	flags.BoolVar(&t.mark, "bom", false, "begin the table with a byte order mark, by which Excel knows UTF-8")
	flags.BoolVar(&t.options.Raw, "raw", false, "put no apostrophe before text that a spreadsheet would run as a formula")
}

func (f readFlags) tableOptions() (options records.TableWriterOptions, err error) {
	options = f.table.options
	for i, field := range options.Fields {
		options.Fields[i] = strings.TrimSpace(field)
	}
	if _, err := f.flattener(); err != nil || f.keepJSON {
		return options, cmp.Or(err, usagef("--keep-json does not go with a table"))
	}
	options.Flattening = flatteningModes[strings.ToLower(f.flatten)]
	if options.Delimiter, err = delimiterOf(f.table.delimiter, f.format); err != nil || f.table.crs == "" {
		return options, err
	}
	crs, err := geo.ParseCRS(f.table.crs)
	if err == nil && crs != geo.WGS84 {
		options.Project, err = proj.Inverse(crs)
	}
	if err != nil {
		return options, usagef("--crs: %w", err)
	}
	return options, nil
}

func (f readFlags) printTable(ctx context.Context, a *app, indices []string) error {
	options, err := f.tableOptions()
	if err != nil {
		return err
	}
	reader, err := a.reader()
	if err != nil {
		return err
	}
	schema, err := reader.Schema(ctx, strings.Join(indices, ","))
	if err != nil {
		return err
	}
	a.noteUnknownFields(options.Fields, schema)
	for _, field := range schema {
		if field.Type == string(geo.Shape) {
			options.Shapes = append(options.Shapes, field.Name)
		}
	}
	table := records.NewTableWriter(f.out, options)
	defer table.Discard()
	err = f.readFeatures(ctx, a, indices, func(feature *geo.Feature, _ source.Hit, fields []geo.Field) error {
		if len(fields) == 1 && len(feature.Parts) == 1 {
			feature.Parts[0].Name = fields[0].Name
		}
		return nil
	}, table.Write)
	if err == nil && f.table.mark {
		_, err = io.WriteString(f.out, "\uFEFF")
	}
	if err != nil {
		return err
	}
	return table.Close()
}

func (a *app) noteUnknownFields(chosen []string, schema []source.Field) {
	names := []string{"_id", "_index", "_routing"}
	for _, field := range schema {
		if !field.Derived {
			names = append(names, field.Name)
		}
	}
	for _, field := range chosen {
		top, _, _ := strings.Cut(strings.ReplaceAll(field, "{", "."), ".")
		if !slices.Contains(names, field) && (top == field || !slices.Contains(names, top)) {
			name, _ := nearest(field, names)
			a.messagef("warning: the mapping has no field %q; the nearest one is %q", field, name)
		}
	}
}
