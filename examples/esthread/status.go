package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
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
			// A status tries the cluster once, so it takes the client that does not say "trying again".
			if client, err := a.connect(); err == nil {
				config.Transport = client.Client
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
		if known, err := adapter.Channels(ctx, config.Ledger); err == nil && !slices.Contains(known, a.channel) {
			a.messagef("channel %q has never run with this ledger, whose channels are %q", a.channel, known)
		}
		if a.json {
			return jsonLines(a.stdout).Encode(status)
		}
		return a.printStatus(status)
	}
}

func (a *app) printStatus(status adapter.Status) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	row := func(label, format string, arguments ...any) {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", label, asText(fmt.Sprintf(format, arguments...)))
	}
	row("channel", "%s", status.Channel)
	row("holder", "%s", describeHolder(status))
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

// listedChannel is a row of the status with no channel.
type listedChannel struct {
	Channel          string   `json:"channel"`
	Holder           string   `json:"holder"`
	Following        bool     `json:"following"`
	Failing          int64    `json:"failing"`
	SubscribedShapes []string `json:"subscribedShapes"`
}

func (a *app) listChannels(ctx context.Context) (err error) {
	var store *sqlstore.Store
	var ledger *sqlstore.Ledger
	if a.ledgerIsInDatabase() {
		ledger, err = a.openLedger(ctx, takeAsEmpty)
	} else {
		store, ledger, err = a.openThread(ctx, takeAsEmpty)
	}
	if err != nil {
		return err
	}
	names, err := adapter.Channels(ctx, ledger)
	if err != nil {
		return err
	}
	rows := make([]listedChannel, len(names))
	for i, name := range names {
		if rows[i], err = listChannel(ctx, name, store, ledger); err != nil {
			return fmt.Errorf("channel %q: %w", name, err)
		}
	}
	return printListing(a, rows, "CHANNEL\tHOLDER\tFAILING\tSUBSCRIBED SHAPES", func(row listedChannel) []string {
		return []string{row.Channel, cmp.Or(row.Holder, "nobody"), strconv.FormatInt(row.Failing, 10), strings.Join(row.SubscribedShapes, ",")}
	})
}

func listChannel(ctx context.Context, name string, store *sqlstore.Store, ledger *sqlstore.Ledger) (listedChannel, error) {
	channel, err := adapter.New(adapter.Config{Name: name, Thread: noThread(), Ledger: ledger})
	if err != nil {
		return listedChannel{}, err
	}
	status, err := channel.Status(ctx)
	row := listedChannel{Channel: name, Holder: status.Holder, Following: status.Following, Failing: status.Failing, SubscribedShapes: []string{}}
	if err != nil || store == nil {
		return row, err
	}
	shapes, err := store.SubscribedShapes(ctx, name)
	row.SubscribedShapes = append(row.SubscribedShapes, shapes...)
	return row, err
}
