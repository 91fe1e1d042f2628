package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/source"
)

func (a *app) reader() (*source.Reader, error) {
	client, err := a.connect()
	if err != nil {
		return nil, err
	}
	return source.NewReader(source.Config{Transport: client, Retry: a.readRetries(), SilenceLimit: a.silence, Logger: a.readLogger()})
}

func setupIndices(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, patterns []string) error {
		reader, err := a.reader()
		if err != nil {
			return err
		}
		indices, err := reader.Indices(ctx, strings.Join(patterns, ","))
		if err != nil {
			return err
		}
		return printListing(a, indices, "NAME\tKIND\tINDICES", func(index source.IndexInfo) []string {
			kind := string(index.Kind)
			if index.Closed {
				kind = "closed " + kind
			}
			if len(index.Types) > 0 {
				kind += ", with the types " + strings.Join(index.Types, ",")
			}
			return []string{index.Name, kind, strings.Join(index.Indices, ",")}
		})
	}
}

func setupSchema(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, args []string) error {
		reader, err := a.reader()
		if err != nil {
			return err
		}
		fields, err := reader.Schema(ctx, args[0])
		if err != nil {
			return err
		}
		return printListing(a, fields, "FIELD\tTYPE", func(field source.Field) []string {
			if field.Derived {
				field.Type += " (not in _source)"
			}
			if field.Excluded {
				field.Type += " (not in _source: excluded by the mapping)"
			}
			return []string{field.Name, field.Type}
		})
	}
}

// printListing prints a table, or with --json one line for each row.
func printListing[T any](a *app, rows []T, heading string, cells func(T) []string) error {
	var text bytes.Buffer
	if a.json {
		lines := json.NewEncoder(&text)
		lines.SetEscapeHTML(false)
		for _, row := range rows {
			if err := lines.Encode(row); err != nil {
				return err
			}
		}
	} else {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, heading)
		for _, row := range rows {
			line := cells(row)
			for i, cell := range line {
				if asText(cell) != cell {
					line[i] = strconv.Quote(cell)
				}
			}
			_, _ = fmt.Fprintln(table, strings.Join(line, "\t"))
		}
		_ = table.Flush()
	}
	if _, err := a.stdout.Write(text.Bytes()); err != nil {
		return fmt.Errorf("print the list: %w", err)
	}
	return nil
}
