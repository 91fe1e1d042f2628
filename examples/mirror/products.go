package main

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

const productShape = "product"

// sampleTable stands for a table that the host already has. It has no column for the mirror's sake.
const sampleTable = `
CREATE TABLE products (sku TEXT PRIMARY KEY NOT NULL, title TEXT NOT NULL, cents INTEGER NOT NULL);
INSERT INTO products VALUES ('kettle', 'Steel kettle', 3900), ('mug', 'Blue mug', 850), ('teapot', 'Clay teapot', 5400)`

// products reads the table as a thread. Its items have no versions, so their content is compared.
type products struct{ db *sql.DB }

func (p products) List(ctx context.Context, request thread.PageRequest) (page thread.Page, err error) {
	page.Items, err = p.query(ctx, "WHERE sku > ? ORDER BY sku LIMIT ?", request.Cursor, request.Limit)
	if len(page.Items) == request.Limit {
		page.Next = page.Items[request.Limit-1].ID
	}
	return page, err
}

func (p products) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	items, err := p.query(ctx, "WHERE sku IN (SELECT value FROM json_each(?))", string(list))
	if err != nil {
		return nil, err
	}
	found := map[string]mapping.Item{}
	for _, item := range items {
		found[item.ID] = item
	}
	lookups := make([]thread.Lookup, len(ids))
	for i, id := range ids {
		lookups[i].Status = thread.Deleted
		if item, exists := found[id]; exists {
			lookups[i] = thread.Lookup{Status: thread.Found, Item: item}
		}
	}
	return lookups, nil
}

func (p products) query(ctx context.Context, clauses string, args ...any) ([]mapping.Item, error) {
	rows, err := p.db.QueryContext(ctx, "SELECT sku, title, json_object('title', title, 'cents', cents) FROM products "+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var items []mapping.Item
	for rows.Next() {
		item := mapping.Item{Shapes: []string{productShape}}
		if err := rows.Scan(&item.ID, &item.Name, (*[]byte)(&item.Properties)); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

func createSampleIfMissing(ctx context.Context, db *sql.DB) error {
	var exists bool
	err := db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_master WHERE name = 'products'").Scan(&exists)
	if err == nil && !exists {
		_, err = db.ExecContext(ctx, sampleTable)
	}
	return err
}
