package ledger

import (
	"context"
	"slices"
	"strings"
)

// A run that several processes share keeps its working data under these keys, until it ends.
const (
	keysRunHead = "s/"
	keysScratch = "t/"
)

// RunHead returns the entry that stands for a shared run.
func RunHead[T any](ctx context.Context, s *Store, run string) (*Cell[T], error) {
	return loadCell[T](ctx, s, keysRunHead+keyPart(run))
}

// RunHeads returns the head of every shared run.
func RunHeads[T any](ctx context.Context, s *Store) ([]*Cell[T], error) {
	return allCells[T](ctx, s, keysRunHead)
}

// Scratch returns further entries of a shared run. Their names are printable ASCII.
func Scratch[T any](ctx context.Context, s *Store, run string, names ...string) ([]*Cell[T], error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = s.prefix + keysScratch + keyPart(run) + "/" + name
	}
	return loadCells[T](ctx, s, keys)
}

// DropRun removes a shared run's entries. The head goes last, so that what is left can be found.
func DropRun[T any](ctx context.Context, s *Store, head *Cell[T]) error {
	kind := keysScratch + strings.TrimPrefix(head.Key, s.prefix+keysRunHead) + "/"
	return s.removeAll(ctx, kind, head.Delete)
}

// removeAll removes the entries of a kind but for some keys, a page at a time. The last commit takes in last.
func (s *Store) removeAll(ctx context.Context, kind string, last func(*Tx), kept ...string) error {
	for page := (Page{Limit: 1000}); ; {
		entries, err := s.scan(ctx, kind, page)
		if err != nil {
			return err
		}
		tx := s.Begin()
		for _, entry := range entries {
			page.After = entry.Key
			if !slices.Contains(kept, entry.Key) {
				tx.swap(entry.Key, entry.Value, nil)
			}
		}
		if len(entries) < page.Limit {
			last(tx)
			return tx.Commit(ctx)
		}
		if err := tx.Commit(ctx); err != nil {
			return err
		}
	}
}

// Empty reports whether the commit would change nothing.
func (t *Tx) Empty() bool { return len(t.swaps) == 0 }
