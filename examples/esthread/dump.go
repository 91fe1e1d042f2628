package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/dump"
	"github.com/esthread/esthread/adapter/eserr"
)

func setupDump(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, args []string) (err error) {
		path := args[len(args)-1]
		options := dump.WriteOptions{Indices: args[:len(args)-1]}
		options.Plain = !isGzipName(path) && slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extensionOf(path))
		switch {
		case !isStandardStream(path) && !strings.ContainsAny(path, `./\`):
			return usagef("the last argument is the file, and %q looks like an index: add a name such as backup.ndjson.gz", path)
		case slices.Contains(append([]string{".csv", ".tsv", ".geojson"}, workbookExtensions...), extensionOf(path)):
			return usagef("a dump is lines of JSON, which %s does not say: for a table or features, use read --output", path)
		}
		if a.outputIsTaken = isStandardStream(path); a.outputIsTaken && a.stdout.terminal {
			return usagef("a dump is gzipped, and no text for a terminal: name a file, or a pipe")
		}
		return a.runDump("dump", func(shared dump.Options) (report dump.Report, err error) {
			options.Options = shared
			options.Retry = a.readRetries()
			err = a.writeTo(path, false, func(out io.Writer) (err error) {
				report, err = dump.Write(ctx, out, options)
				return err
			})
			return report, err
		})
	}
}

func setupRestore(flags *pflag.FlagSet) action {
	var options dump.RestoreOptions
	flags.StringVar(&options.As, "as", "", "give the `INDEX` this name, in place of its own")
	flags.StringArrayVar(&options.Only, "only", nil, "restore just this `INDEX` of the dump; may be repeated")
	flags.BoolVar(&options.JoinAliases, "join-aliases", false, "add an alias even if it leads to other indices here")
	return func(ctx context.Context, a *app, args []string) error {
		input, err := a.openSeekable(ctx, args[0])
		if err != nil {
			return err
		}
		return a.runDump("restore", func(shared dump.Options) (dump.Report, error) {
			options.Options = shared
			report, err := dump.Restore(ctx, input, options)
			if ctx.Err() != nil && len(report.Indices) > 0 {
				a.messagef("the same command resumes the restore")
			}
			return report, err
		})
	}
}

// openSeekable spares a restore from copying a plain file.
func (a *app) openSeekable(ctx context.Context, path string) (io.Reader, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return a.openText(ctx, path)
	}
	file, err := os.Open(path)
	a.releases = append(a.releases, func() { _ = file.Close() })
	return file, err
}

type dumpReport struct {
	Operation string        `json:"operation"`
	State     adapter.State `json:"state"`
	dump.Report
}

// runDump gives work its connection and its bar, and prints its report.
func (a *app) runDump(verb string, work func(dump.Options) (dump.Report, error)) error {
	client, err := a.connect()
	if err != nil {
		return err
	}
	var bar *progress
	shown := dumpReport{Operation: verb, State: adapter.Succeeded}
	shown.Report, err = work(dump.Options{
		Transport: client, Retry: a.retries(), SilenceLimit: a.silence, BatchSize: a.batchSize, Logger: a.readLogger(),
		OnProgress: func(done, total int64) {
			if bar == nil {
				bar = a.startProgress(verb, total, inRecords)
			}
			bar.show(done)
		},
	})
	bar.finish()
	switch {
	case len(shown.Indices) == 0:
		return err
	case errors.Is(err, eserr.ErrPartial):
		shown.State = adapter.Partial
	case errors.Is(err, context.Canceled):
		shown.State = adapter.Canceled
	case err != nil:
		shown.State = adapter.Failed
	case len(shown.Warnings) > 0:
		shown.State = adapter.Warnings
	}
	return cmp.Or(err, a.printDump(shown))
}

func (a *app) printDump(report dumpReport) error {
	for _, warning := range report.Warnings {
		a.messagef("warning: %s", warning)
	}
	failures := messageGroups{app: a}
	for _, failure := range report.Failures {
		failures.addf("failed: ", "%s", failure)
	}
	if failures.finish(); a.json {
		return jsonLines(a.reports()).Encode(report)
	}
	text := fmt.Sprintf("%s %s\n", report.Operation, report.State)
	for _, index := range report.Indices {
		text += fmt.Sprintf("  %s: %d documents", asText(index.Name), index.Documents)
		if index.Resumed > 0 {
			text += fmt.Sprintf(", of which %d were there from an earlier restore", index.Resumed)
		}
		if index.Failed > 0 {
			text += fmt.Sprintf(", and %d failed", index.Failed)
		}
		text += "\n"
	}
	_, err := io.WriteString(a.reports(), text)
	return err
}
