package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
)

func setupStatus(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, _ []string) error {
		if a.channel == "" {
			return a.listChannels(ctx)
		}
		config, problems, err := a.ledgerConfig(ctx)
		if err != nil {
			return err
		}
		if a.mirror {
			if client, err := a.connect(); err == nil {
				config.Transport = client
			} else if len(config.Declared) > 0 {
				config.Declared, problems = nil, append(problems, "the indices were not looked up: "+err.Error())
			}
		}
		channel, err := newChannel(config)
		if err != nil {
			return err
		}
		status, err := channel.Status(ctx)
		if err != nil {
			return err
		}
		status.Problems = append(problems, status.Problems...)
		if a.noteNewChannel(ctx, config.Ledger, false) && len(status.LastRuns) == 0 {
			status.Problems = append(status.Problems, "the channel has never run with this ledger")
		}
		shown := shownStatus{Status: status}
		if shown.Subscriptions, err = a.subscriptionsOf(ctx, a.channel); err != nil {
			return err
		}
		if a.json {
			return jsonLines(a.stdout).Encode(shown)
		}
		return a.printStatus(shown)
	}
}

type shownStatus struct {
	adapter.Status
	Subscriptions sqlstore.Subscriptions `json:"subscriptions,omitzero"`
}

// subscriptionsOf is zero where there is no thread.
func (a *app) subscriptionsOf(ctx context.Context, channel string) (sqlstore.Subscriptions, error) {
	if a.store == nil {
		return sqlstore.Subscriptions{}, nil
	}
	all, err := a.store.Subscriptions(ctx)
	return all[channel], err
}

func describeSubscriptions(shapes []string, items int64) string {
	if items > 0 {
		shapes = append(slices.Clone(shapes), fmt.Sprintf("%d by id", items))
	}
	return cmp.Or(strings.Join(shapes, ", "), "none")
}

func (a *app) printStatus(status shownStatus) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	row := func(label, format string, arguments ...any) {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", label, asText(fmt.Sprintf(format, arguments...)))
	}
	row("channel", "%s", status.Channel)
	row("holder", "%s", describeHolder(status.Status))
	if status.Outage != "" {
		row("outage", "%s", status.Outage)
	}
	row("lag", "%.1f s", status.LagSeconds)
	row("waiting", "%d", status.Waiting)
	row("failing", "%d", status.Failing)
	for _, failure := range status.Failures {
		row("", "%s, since %s: %s", failure.ItemID, failure.Since.UTC().Format(time.RFC3339), failure.Reason)
	}
	if status.HeldDeletes > 0 {
		row("held deletes", "%d, which a run with --allow-mass-delete carries out", status.HeldDeletes)
	}
	if a.store != nil {
		row("subscriptions", "%s", describeSubscriptions(status.Subscriptions.Shapes, status.Subscriptions.Items))
	}
	for _, index := range status.Indices {
		row("index", "%s: %s", index.Name, describeGenerations(index.Generations))
	}
	for _, last := range status.LastRuns {
		row("last "+asText(string(last.Operation)), "%s", describeRun(last))
	}
	for _, problem := range status.Problems {
		row("problem", "%s", problem)
	}
	return table.Flush()
}

func describeHolder(status adapter.Status) string {
	switch {
	case status.Holder == "":
		return "nobody"
	case status.Work != "":
		return fmt.Sprintf("%s (%s: %s)", status.Holder, status.Operation, status.Work)
	}
	return fmt.Sprintf("%s (%s)", status.Holder, status.Operation)
}

func describeGenerations(generations []adapter.Generation) string {
	var parts []string
	for _, generation := range generations {
		words := []string{generation.Index}
		switch {
		case generation.Building:
			words = append(words, fmt.Sprintf("unfinished (%d documents)", generation.Documents))
		case !generation.Live:
			words = append(words, "kept")
		case len(generations) > 1:
			words = append(words, "live")
		}
		if generation.AsDeclared {
			words = append(words, "as declared")
		} else {
			words = append(words, "not made from the present settings and mappings")
		}
		if generation.Failing > 0 {
			words = append(words, fmt.Sprintf("%d failing", generation.Failing))
		}
		parts = append(parts, strings.Join(words, ", "))
	}
	return cmp.Or(strings.Join(parts, "; "), "missing")
}

func describeRun(report adapter.Report) string {
	text := fmt.Sprintf("%s %s", report.Finished.UTC().Format(time.RFC3339), report.State)
	if report.HasDifferences() {
		text += ", and found differences"
	}
	if report.Error != "" {
		text += ": " + report.Error
	}
	return text
}
