package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
)

// input is one FILE of a write.
type input struct {
	path string
	// size is what the ends of its records come up to, and unknownTotal if that is not known.
	size int64
	// records is nil until the file is open.
	records iter.Seq2[records.Record, error]
}

func (in *input) name() string {
	if in.path == "-" {
		return "standard input"
	}
	return in.path
}

// fileError is a file that cannot be read further.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func (in *input) fault(err error) error {
	if errors.Is(err, records.ErrNotJSON) {
		return fileError{fmt.Errorf("%s: %w; for a table, give --format csv", in.name(), err)}
	}
	return fileError{fmt.Errorf("%s: %w", in.name(), err)}
}

// findInputs fails before anything is written if a file is missing.
func findInputs(paths []string) (inputs []*input, _ error) {
	for _, path := range paths {
		in := &input{path: path, size: unknownTotal}
		info, err := os.Stat(path)
		switch {
		case path == "-":
		case err != nil:
			return nil, fileError{err}
		case info.IsDir():
			return nil, fileError{fmt.Errorf("%s is a folder: name the files in it", path)}
		case !isGzipName(path):
			in.size = info.Size()
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func totalSize(inputs []*input) (total int64) {
	for _, in := range inputs {
		if in.size == unknownTotal {
			return unknownTotal
		}
		total += in.size
	}
	return total
}

// learnFields gives the reading what is known of the index: its own mapping if that will stay, else the schema's.
func (f *writeFlags) learnFields(ctx context.Context, a *app, options *records.TableOptions) error {
	declared, _ := mapping.ParseObject(f.index.Body)
	if options.Mappings = declared.Get("mappings"); !f.index.OverwriteIndex || options.Mappings == nil {
		reader, err := a.reader()
		if err != nil {
			return err
		}
		present, err := reader.Mappings(ctx, f.index.Name)
		if err == nil {
			options.Mappings = present
		} else if !errors.Is(err, eserr.ErrIndexNotFound) && !errors.Is(err, eserr.ErrForbidden) {
			return err
		}
	}
	if options.Geometry = f.index.Geometry; len(options.Geometry) == 0 && options.Mappings != nil {
		options.Geometry, _ = geo.MappedFields(options.Mappings) // The server judges one that is broken.
	}
	if len(options.Geometry) == 0 && options.Latitude != "" {
		f.index.Geometry = []geo.Field{{Name: geo.DefaultField, Type: geo.Point}}
		options.Geometry = f.index.Geometry
	}
	return nil
}

// surveyTables reads every table to its end, since the types of its columns depend on all of them.
func (f *writeFlags) surveyTables(ctx context.Context, a *app, inputs []*input, options records.TableOptions) (settled records.Settled, _ error) {
	table, err := records.NewTable(options)
	if err != nil {
		return settled, usageError{err}
	}
	a.releases = append(a.releases, table.Close)
	for _, in := range slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool { return !f.isTable(in.path) }) {
		held := len(a.releases)
		text, err := a.openText(ctx, in.path)
		if err != nil {
			return settled, fileError{err}
		}
		bar := a.startProgress("checking", in.size, inBytes)
		sheet, err := table.Add(in.name(), &countedReader{from: text, bar: bar})
		if a.releaseFrom(held); err != nil {
			return settled, fileError{err}
		}
		in.size, in.records = sheet.Size(), sheet.Records()
	}
	if settled, err = table.Settle(); err != nil {
		return settled, fileError{err}
	}
	return settled, nil
}

func (in *input) open(ctx context.Context, a *app, options records.ReadOptions) error {
	if in.records != nil {
		return nil
	}
	text, err := a.openText(ctx, in.path)
	if err != nil {
		return fileError{err}
	}
	in.records = records.Read(text, options)
	return nil
}

// prove takes a strict reading up to its first record, by when it has checked the whole file.
func (in *input) prove(ctx context.Context, a *app, options records.ReadOptions) error {
	if err := in.open(ctx, a, options); err != nil {
		return err
	}
	next, stop := iter.Pull2(in.records)
	a.releases = append(a.releases, stop)
	record, err, more := next()
	if err != nil {
		return in.fault(err)
	}
	in.records = func(yield func(records.Record, error) bool) {
		for more && yield(record, err) {
			record, err, more = next()
		}
	}
	return nil
}
