package ledger

import (
	"context"
	"encoding/json"
	"fmt"
)

// Cell is a ledger entry whose value is JSON, as it was last read or committed.
type Cell[T any] struct {
	Key   string
	Value T
	raw   []byte
}

// Exists reports whether the ledger has the entry.
func (c *Cell[T]) Exists() bool { return c.raw != nil }

// Set stores a value when tx commits.
func (c *Cell[T]) Set(tx *Tx, value T) {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encode ledger entry %q: %v", c.Key, err)) // The types hold only text and numbers.
	}
	c.replace(tx, value, append([]byte{formatVersion}, text...))
}

// Delete removes the entry when tx commits.
func (c *Cell[T]) Delete(tx *Tx) {
	var none T
	c.replace(tx, none, nil)
}

func (c *Cell[T]) replace(tx *Tx, value T, raw []byte) {
	tx.swap(c.Key, c.raw, raw)
	tx.committed = append(tx.committed, func() { c.Value, c.raw = value, raw })
}

func decodeCell[T any](key string, raw []byte) (*Cell[T], error) {
	cell := &Cell[T]{Key: key, raw: raw}
	if raw == nil {
		return cell, nil
	}
	text, err := payload(key, raw)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &cell.Value); err != nil {
		return nil, damaged(key, err)
	}
	return cell, nil
}

func loadCells[T any](ctx context.Context, s *Store, keys []string) ([]*Cell[T], error) {
	values, err := s.load(ctx, keys)
	if err != nil {
		return nil, err
	}
	cells := make([]*Cell[T], len(keys))
	for i, key := range keys {
		cells[i], err = decodeCell[T](key, values[i])
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

func loadCell[T any](ctx context.Context, s *Store, name string) (*Cell[T], error) {
	cells, err := loadCells[T](ctx, s, []string{s.prefix + name})
	if err != nil {
		return nil, err
	}
	return cells[0], nil
}

func scanCells[T any](ctx context.Context, s *Store, kind string, page Page) ([]*Cell[T], error) {
	entries, err := s.scan(ctx, kind, page)
	if err != nil {
		return nil, err
	}
	cells := make([]*Cell[T], len(entries))
	for i, entry := range entries {
		cells[i], err = decodeCell[T](entry.Key, entry.Value)
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// allCells is for the kinds that have an entry for each index or part, and not for each record.
func allCells[T any](ctx context.Context, s *Store, kind string) ([]*Cell[T], error) {
	var all []*Cell[T]
	for page := (Page{Limit: 1000}); ; page.After = all[len(all)-1].Key {
		cells, err := scanCells[T](ctx, s, kind, page)
		all = append(all, cells...)
		if err != nil || len(cells) < page.Limit {
			return all, err
		}
	}
}
