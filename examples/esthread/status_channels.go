package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
)

// listedChannel is a row of the status with no channel.
type listedChannel struct {
	Channel          string           `json:"channel"`
	Holder           string           `json:"holder"`
	Following        bool             `json:"following"`
	Failing          int64            `json:"failing"`
	SubscribedShapes []string         `json:"subscribedShapes"`
	SubscribedItems  int64            `json:"subscribedItems"`
	LastRuns         []adapter.Report `json:"lastRuns,omitzero"`
}

func (a *app) listChannels(ctx context.Context) (err error) {
	var ledger *sqlstore.Ledger
	if a.ledgerIsInDatabase() {
		ledger, err = a.openLedger(ctx, takeAsEmpty)
	} else {
		_, ledger, err = a.openThread(ctx, takeAsEmpty)
	}
	if err != nil {
		return err
	}
	names, err := a.knownChannels(ctx, ledger)
	if err != nil {
		return err
	}
	rows := make([]listedChannel, len(names))
	for i, name := range names {
		if rows[i], err = a.listChannel(ctx, name, ledger); err != nil {
			return fmt.Errorf("channel %q: %w", name, err)
		}
	}
	return printListing(a, rows, "CHANNEL\tHOLDER\tFAILING\tSUBSCRIPTIONS\tLAST RUN", func(row listedChannel) []string {
		lastRun := "never"
		if len(row.LastRuns) > 0 {
			last := slices.MaxFunc(row.LastRuns, func(a, b adapter.Report) int { return a.Finished.Compare(b.Finished) })
			last.Error = "" // The channel's own status has room for it.
			lastRun = string(last.Operation) + " " + describeRun(last)
		}
		return []string{
			row.Channel, cmp.Or(row.Holder, "nobody"), strconv.FormatInt(row.Failing, 10),
			describeSubscriptions(row.SubscribedShapes, row.SubscribedItems), lastRun,
		}
	})
}

func (a *app) listChannel(ctx context.Context, name string, ledger *sqlstore.Ledger) (listedChannel, error) {
	channel, err := adapter.New(adapter.Config{Name: name, Thread: noThread(), Ledger: ledger})
	if err != nil {
		return listedChannel{}, err
	}
	status, statusErr := channel.Status(ctx)
	subscribed, err := a.subscriptionsOf(ctx, name)
	return listedChannel{
		Channel: name, Holder: status.Holder, Following: status.Following, Failing: status.Failing, LastRuns: status.LastRuns,
		SubscribedShapes: append([]string{}, subscribed.Shapes...), SubscribedItems: subscribed.Items,
	}, cmp.Or(statusErr, err)
}
