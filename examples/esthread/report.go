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

// printReport prints an operation's messages, and then its counts.
func (a *app) printReport(report adapter.Report) error {
	a.printSome("warning", report.Warnings)
	failures := report.Failures
	if refusal := eserr.ErrMassDelete.Error(); strings.Contains(report.Error, refusal) {
		// Each delete that was held back repeats the error that the command ends with.
		failures = slices.DeleteFunc(slices.Clone(failures), func(failure string) bool { return strings.Contains(failure, refusal) })
	}
	a.printSome("failed", failures)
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
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	columns := "\tcreated\tupdated\tdeleted\tunchanged\tskipped\tconflicts\tfailed\t"
	values := func(c adapter.Counts) []int64 {
		return []int64{c.Created, c.Updated, c.Deleted, c.Unchanged, c.Skipped, c.Conflicts, c.Failed}
	}
	if report.Operation == adapter.Verify {
		columns = "\tinSync\tdifferent\tonlyInIndex\tonlyInThread\tfailed\t"
		values = func(c adapter.Counts) []int64 {
			return []int64{c.InSync, c.Different, c.OnlyInIndex, c.OnlyInThread, c.Failed}
		}
	}
	row := func(label string, counts adapter.Counts) string {
		label += "\t"
		for _, value := range values(counts) {
			label += fmt.Sprintf("%d\t", value)
		}
		return label
	}
	_, _ = fmt.Fprintf(table, "%s\n%s\n%s\n%s\n", heading, columns, row("items", report.Counts), row("links", report.Links))
	return table.Flush()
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
