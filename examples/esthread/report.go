package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func jsonLines(to io.Writer) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (a *app) printMessages(report adapter.Report) {
	a.printSome("warning", report.Warnings, 0)
	failures := report.Failures
	if refusal := eserr.ErrMassDelete.Error(); strings.Contains(report.Error, refusal) {
		// Each delete that was held back repeats the error that the command ends with.
		failures = slices.DeleteFunc(slices.Clone(failures), func(failure string) bool { return strings.Contains(failure, refusal) })
	}
	a.printSome("failed", failures, report.Failed+report.Links.Failed)
}

// printReport prints an operation's messages, and then its counts.
func (a *app) printReport(report adapter.Report) error {
	a.printMessages(report)
	if report.Conflicts+report.Links.Conflicts > 0 && !report.DryRun {
		a.messagef("both values of each conflict are kept. With this command's flags, " +
			`"esthread conflicts" lists them, and "esthread resolve ID --keep index" or "--keep thread" settles one`)
	}
	if a.indices == "" && len(a.views) == 0 && report.Error == "" && report.Operation != adapter.Reset && report.Counts == (adapter.Counts{}) {
		a.messagef("the channel has nothing to work on: list indices with --indices, or subscribe it to items")
	}
	if a.json {
		return jsonLines(a.reports()).Encode(report)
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
	table := tabwriter.NewWriter(a.reports(), 0, 0, 2, ' ', tabwriter.AlignRight)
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
	_, err := io.WriteString(a.reports(), text)
	return err
}

// printSummary follows a table with the reasons for its skips, and the first of its differences.
func (a *app) printSummary(summary *verify.Summary, index, thread string) error {
	if a.json {
		return nil
	}
	var lines []string
	for _, reason := range slices.Sorted(maps.Keys(summary.Skipped)) {
		lines = append(lines, fmt.Sprintf("skipped %d: %s", summary.Skipped[reason], cmp.Or(reason, "it is outside the channel's settings")))
	}
	for _, finding := range summary.Findings {
		lines = append(lines, describeFinding(finding, index, thread))
	}
	if len(summary.Findings) > 0 {
		lines = slices.Insert(lines, len(summary.Skipped), "the first differences, of which --log FILE has all:")
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(a.reports(), asText(line)); err != nil {
			return err
		}
	}
	return nil
}

func describeFinding(finding verify.Entry, index, thread string) string {
	subject := cmp.Or(finding.ItemID, finding.Locator.ID)
	if link := finding.Link; link != (mapping.Link{}) {
		subject = fmt.Sprintf("link %q from %s to %s", link.Name, link.Source, link.Target)
	}
	var parts []string
	switch finding.Outcome {
	case verify.OnlyInIndex:
		parts = []string{"only in " + index}
	case verify.OnlyInThread:
		parts = []string{"only in " + thread}
	default:
	}
	const most = 3
	for _, d := range finding.Differences[:min(len(finding.Differences), most)] {
		parts = append(parts, fmt.Sprintf("%s is %s in %s and %s in %s", d.Name, shortValue(d.Index), index, shortValue(d.Thread), thread))
	}
	if more := len(finding.Differences) - most; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if finding.Reason != "" {
		parts = append(parts, finding.Reason)
	}
	return "  " + subject + ": " + strings.Join(parts, "; ")
}

func shortValue(value json.RawMessage) string {
	const longest = 40
	if short := fmt.Sprintf("%.*s", longest, value); len(short) < len(value) {
		return short + "…"
	}
	return cmp.Or(string(value), "absent")
}
