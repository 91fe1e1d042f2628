package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
)

func jsonLines(to io.Writer) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (a *app) printMessages(report adapter.Report) {
	a.printSome("warning", report.Warnings)
	failures := report.Failures
	if refusal := eserr.ErrMassDelete.Error(); strings.Contains(report.Error, refusal) {
		// Each delete that was held back repeats the error that the command ends with.
		failures = slices.DeleteFunc(slices.Clone(failures), func(failure string) bool { return strings.Contains(failure, refusal) })
	}
	a.printSome("failed", failures)
}

// printReport prints an operation's messages, and then its counts.
func (a *app) printReport(report adapter.Report) error {
	a.printMessages(report)
	if report.Conflicts+report.Links.Conflicts > 0 && !report.DryRun {
		a.messagef("the losing values are kept: \"esthread conflicts\", with the same --channel and --thread, prints them")
	}
	if a.indices == "" && len(a.views) == 0 && report.Error == "" && report.Operation != adapter.Reset && report.Counts == (adapter.Counts{}) {
		a.messagef("the channel has nothing to work on: list indices with --indices, or subscribe it to items")
	}
	if a.json {
		return jsonLines(a.stdout).Encode(report)
	}
	heading := fmt.Sprintf("%s of %s: %s", report.Operation, asText(report.Channel), report.State)
	if report.HasDifferences() {
		heading += ", and found differences"
	}
	if report.DryRun {
		heading += " (dry run: nothing was changed)"
	}
	if report.Indices != nil {
		return a.printGenerations(heading, report)
	}
	columns := []string{"created", "updated", "deleted", "unchanged", "skipped", "conflicts", "failed"}
	values := func(c adapter.Counts) []int64 {
		return []int64{c.Created, c.Updated, c.Deleted, c.Unchanged, c.Skipped, c.Conflicts, c.Failed}
	}
	if report.Operation == adapter.Verify {
		columns = []string{"inSync", "different", "onlyInIndex", "onlyInThread", "failed"}
		values = func(c adapter.Counts) []int64 {
			return []int64{c.InSync, c.Different, c.OnlyInIndex, c.OnlyInThread, c.Failed}
		}
	}
	return a.printCounts(heading, columns, countRow{"items", values(report.Counts)}, countRow{"links", values(report.Links)})
}

type countRow struct {
	label  string
	values []int64
}

func (a *app) printCounts(heading string, columns []string, rows ...countRow) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintf(table, "%s\n\t%s\t\n", asText(heading), strings.Join(columns, "\t"))
	for _, row := range rows {
		line := row.label + "\t"
		for _, value := range row.values {
			line += fmt.Sprintf("%d\t", value)
		}
		_, _ = fmt.Fprintln(table, line)
	}
	return table.Flush()
}

func (a *app) printGenerations(heading string, report adapter.Report) error {
	text := heading + "\n"
	for _, index := range report.Indices {
		text += asText(index.Name+": "+describeGenerations(index.Generations)) + "\n"
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

func (a *app) printSome(kind string, messages []string) {
	const most = 20
	for _, message := range messages[:min(most, len(messages))] {
		a.messagef("%s: %s", kind, message)
	}
	if len(messages) > most {
		a.messagef("%s: there are more; --log FILE lists them all", kind)
	}
}
