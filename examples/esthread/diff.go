package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/verify"
)

func setupDiff(flags *pflag.FlagSet) action {
	var (
		pair    pairFlags
		options adapter.DiffOptions
	)
	pair.declare(flags)
	flags.BoolVar(&options.DocumentsOnly, "documents-only", false, "leave out mappings and settings")
	return func(ctx context.Context, a *app, names []string) error {
		first, second, err := pair.endpoints(a, names)
		if err != nil {
			return err
		}
		var (
			report  adapter.DiffReport
			summary verify.Summary
		)
		err = pair.run(a, "diff", names, func(shared adapter.PairOptions) (err error) {
			summary.Next, shared.Log = shared.Log, &summary
			options.PairOptions = shared
			report, err = adapter.Diff(ctx, first, second, options)
			return err
		})
		if report.State == "" {
			return err
		}
		printed := cmp.Or(a.printDiff(report, names), a.printSummary(&summary, "A", "B"))
		if report.HasDifferences() {
			return cmp.Or(err, errDifferences)
		}
		return cmp.Or(err, printed)
	}
}

func (a *app) printDiff(report adapter.DiffReport, names []string) error {
	a.printSome("warning", report.Warnings, 0)
	a.printSome("failed", report.Failures, report.Failed)
	if a.json {
		return jsonLines(a.reports()).Encode(report)
	}
	heading := fmt.Sprintf("diff of %s and %s: %s", names[0], names[1], report.State)
	if report.HasDifferences() {
		heading += ", and found differences"
	}
	err := a.printCounts(heading, []string{"inSync", "different", "onlyInA", "onlyInB", "failed"},
		countRow{"documents", []int64{report.InSync, report.Different, report.OnlyInA, report.OnlyInB, report.Failed}})
	for _, difference := range report.Definition {
		line := fmt.Sprintf("%s: %s in A, %s in B", difference.Path, cmp.Or(string(difference.A), "absent"), cmp.Or(string(difference.B), "absent"))
		_, _ = fmt.Fprintln(a.reports(), asText(line)) // The output remembers a failure.
	}
	return err
}
