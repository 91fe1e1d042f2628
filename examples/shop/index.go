package main

import (
	"context"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/mapping"
)

// openChannel makes each row of one query a document.
func (s *shop) openChannel(ctx context.Context) error {
	products, err := sqlview.Open(ctx, s.db, sqlview.Config{
		Name: "products", ID: "id",
		Query: `SELECT p.id, p.title, p.cents, c.name AS category
			FROM shop_products p JOIN shop_categories c ON c.id = p.category_id`,
		Watch: []sqlview.Watch{
			{Table: "shop_products", Column: "id"},
			{Table: "shop_categories", Column: "id", Via: "SELECT category_id, id FROM shop_products"},
		},
	})
	if err != nil {
		return err
	}
	ledger, err := sqlstore.OpenLedger(ctx, s.db)
	if err != nil {
		return err
	}
	s.channel, err = adapter.New(adapter.Config{
		Name: s.index, Transport: s.cluster, Mirror: products, Ledger: ledger,
		Indices: mapping.Indices{{Index: s.index, Shape: "products"}},
		Declared: map[string]adapter.Declaration{s.index: {Mappings: []byte(`{"properties": {
			"id": {"type": "long"}, "title": {"type": "text"}, "cents": {"type": "long"}, "category": {"type": "text"}}}`)}},
	})
	return err
}

// follow keeps the index in step until the context ends. Every replica calls it.
func (s *shop) follow(ctx context.Context) error {
	return s.channel.Follow(ctx, adapter.FollowOptions{})
}

// await returns once a search finds some products, or with no id all, as they were last committed.
func (s *shop) await(ctx context.Context, ids ...string) error {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	return s.channel.Wait(ctx, adapter.WaitOptions{IDs: ids})
}
