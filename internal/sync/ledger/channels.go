package ledger

import (
	"context"
	"net/url"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
)

// Channels lists those that a ledger has entries of. A name that is too long for a key is given as its digest.
func Channels(ctx context.Context, ledger thread.Ledger) (names []string, _ error) {
	all := &Store{ledger: ledger, prefix: keysChannel}
	for page := (Page{Limit: 1}); ; {
		entries, err := all.scan(ctx, "", page)
		if err != nil || len(entries) == 0 {
			return lists.SortedDistinct(names), err
		}
		part, _, _ := strings.Cut(strings.TrimPrefix(entries[0].Key, keysChannel), "/")
		name, err := url.QueryUnescape(part)
		if err != nil {
			return nil, damaged(entries[0].Key, err)
		}
		names, page.After = append(names, name), keysChannel+part+"/"+afterAll
	}
}

// Clear removes all of a fenced store's entries but its lease. The channel's own entry says so, and goes last.
func (s *Store) Clear(ctx context.Context) error {
	channel, err := s.Channel(ctx)
	if err != nil {
		return err
	}
	dropping, tx := channel.Value, s.Begin()
	dropping.Dropping = true
	channel.Set(tx, dropping)
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	return s.removeAll(ctx, "", channel.Delete, channel.Key, s.prefix+keyLease, s.prefix+keyFence)
}
