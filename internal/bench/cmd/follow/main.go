// Follow keeps an index in step with the shop through a view, on the defaults.
package main

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/mapping"
)

type work = func(context.Context, task.Task) (struct{}, error)

func main() {
	task.Main(map[string]work{
		"load":    following(adapter.FollowOptions{}, (*mirror).awaitCaughtUp),
		"follow":  following(adapter.FollowOptions{}, (*mirror).obey),
		"rebuild": withMirror(rebuild),
		"repair":  following(adapter.FollowOptions{RepairEvery: time.Millisecond}, (*mirror).obey),
	})
}

type mirror struct {
	channel   *adapter.Channel
	transport *countingTransport
	opened    time.Time
}

func withMirror(use func(context.Context, *mirror) error) work {
	return func(ctx context.Context, t task.Task) (none struct{}, _ error) {
		db, err := sql.Open("pgx", t.Postgres)
		if err != nil {
			return none, err
		}
		defer db.Close()
		m, err := open(ctx, t, db)
		if err != nil {
			return none, err
		}
		return none, use(ctx, m)
	}
}

// following follows for as long as meanwhile runs.
func following(options adapter.FollowOptions, meanwhile func(*mirror, context.Context) error) work {
	return withMirror(func(ctx context.Context, m *mirror) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return m.channel.Follow(ctx, options) })
		group.Go(func() error {
			defer stop()
			return meanwhile(m, ctx)
		})
		return group.Wait()
	})
}

func rebuild(ctx context.Context, m *mirror) error {
	_, err := m.channel.Rebuild(ctx, adapter.RebuildOptions{Force: true})
	return err
}

func open(ctx context.Context, t task.Task, db *sql.DB) (*mirror, error) {
	const name = "products"
	client, connectErr := connect.New(connect.Config{URL: t.URL})
	ledger, ledgerErr := sqlstore.OpenLedger(ctx, db)
	indices, indicesErr := mapping.ParseIndices(t.Index + ":" + name)
	view, viewErr := sqlview.Open(ctx, db, sqlview.Config{
		Name: name, Query: shop.Documents, ID: "id",
		Watch: []sqlview.Watch{
			{Table: "products", Column: "id"},
			{Table: "variants", Column: "product_id"},
			{Table: "product_tags", Column: "product_id"},
			{Table: "categories", Column: "id", Via: "SELECT category_id, id FROM products"},
			{Table: "tags", Column: "id", Via: "SELECT tag_id, product_id FROM product_tags"},
		},
	})
	if err := errors.Join(connectErr, ledgerErr, indicesErr, viewErr); err != nil {
		return nil, err
	}
	transport := &countingTransport{client: client}
	channel, err := adapter.New(adapter.Config{
		Name: task.Channel, Transport: transport, Mirror: view, Ledger: ledger, Indices: indices,
		Declared:     map[string]adapter.Declaration{t.Index: {Settings: []byte(shop.Settings), Mappings: []byte(shop.Mappings)}},
		ControlIndex: t.ControlIndex(), RelationsIndex: t.RelationsIndex(),
	})
	return &mirror{channel, transport, time.Now()}, err
}

func (m *mirror) obey(ctx context.Context) error {
	return task.Obey(func(event task.Event) error {
		if event == task.Repaired {
			return m.awaitRepair(ctx)
		}
		return m.awaitCaughtUp(ctx)
	}, m.transport.requests)
}

func (m *mirror) awaitCaughtUp(ctx context.Context) error {
	for {
		// Follow may not have its lease yet.
		if err := m.channel.Wait(ctx, adapter.WaitOptions{}); !errors.Is(err, eserr.ErrNotFollowed) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (m *mirror) awaitRepair(ctx context.Context) error {
	isRepair := func(run adapter.Report) bool {
		return run.FullReason != "" && run.Started.After(m.opened) && run.Error == ""
	}
	for {
		status, err := m.channel.Status(ctx)
		if err != nil || slices.ContainsFunc(status.LastRuns, isRepair) {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
