// Package ledger is what a channel keeps in the host's ledger: its keys, their encoding, and the lease
// that fences every write to them. docs/formats.md describes the format.
package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
)

// formatVersion is the first byte of every value.
const formatVersion = 1

// The kinds of key, which follow the channel's prefix.
const (
	keyAliases        = "aliases"
	keyChannel        = "channel"
	keyCheckpoint     = "checkpoint"
	keyCopy           = "copy"
	keyFence          = "fence"
	keyLease          = "lease"
	keyFollower       = "follower"
	keysAsk           = "a/"
	keysCopyIndex     = "c/"
	keysLineage       = "g/"
	keysItem          = "i/"
	keysConflict      = "k/"
	keysLink          = "l/"
	keysMark          = "m/"
	keysTally         = "n/"
	keysLastRun       = "o/"
	keysRecord        = "r/"
	keysUnsettled     = "u/"
	keysUnsettledLink = "v/"
	keysWitness       = "w/"
)

// keysChannel begins the prefix of every channel.
const keysChannel = "esthread/"

// afterAll sorts after every character that a key part can begin with.
const afterAll = "~"

// keyPart spells any text in printable ASCII without a slash, in at most 200 bytes.
func keyPart(text string) string {
	if escaped := url.QueryEscape(text); len(escaped) <= 200 && (text == "" || text[0] != '~') {
		return escaped
	}
	return "#" + hashed(text)
}

func hashed(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Store is one channel's part of a ledger.
type Store struct {
	ledger thread.Ledger
	prefix string
	fence  []byte
	// readOnly says that commits are dropped.
	readOnly bool
}

// New returns the store of a channel.
func New(ledger thread.Ledger, channel string) *Store {
	return &Store{ledger: ledger, prefix: keysChannel + keyPart(channel) + "/"}
}

// Fenced returns a store whose commits fail once the run no longer holds the lease.
func (s *Store) Fenced(run string) *Store {
	return &Store{ledger: s.ledger, prefix: s.prefix, fence: fenceValue(run)}
}

// ReadOnly returns a store for a run that changes nothing. Its commits succeed, and have no effect.
func (s *Store) ReadOnly() *Store { return &Store{ledger: s.ledger, prefix: s.prefix, readOnly: true} }

func fenceValue(run string) []byte { return append([]byte{formatVersion}, run...) }

func (s *Store) load(ctx context.Context, keys []string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	values, err := s.ledger.Load(ctx, keys)
	if err == nil && len(values) != len(keys) {
		err = fmt.Errorf("it gave %d values for %d keys", len(values), len(keys))
	}
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", FromHost(err))
	}
	return values, nil
}

// Page asks for the entries after a cursor, which is empty at first and then a page's last Key.
type Page struct {
	After string
	Limit int
}

func (s *Store) scan(ctx context.Context, kind string, page Page) ([]thread.Entry, error) {
	first := s.prefix + kind
	keys := thread.Range{After: max(first, page.After), Before: first + afterAll, Limit: page.Limit}
	entries, err := s.ledger.Scan(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("scan the ledger: %w", FromHost(err))
	}
	return entries, nil
}

// payload strips a value's version.
func payload(key string, value []byte) ([]byte, error) {
	switch {
	case len(value) == 0 || value[0] < formatVersion:
		return nil, damaged(key, errors.New("it has no version"))
	case value[0] > formatVersion:
		return nil, fmt.Errorf("ledger entry %q was %w: it has format %d, and this release reads %d",
			key, eserr.ErrNewerFormat, value[0], formatVersion)
	}
	return value[1:], nil
}

func damaged(key string, cause error) error {
	return fmt.Errorf("ledger entry %q is damaged: %w", key, cause)
}

// ErrContended means that something else changed the entries of a commit since they were read.
var ErrContended = errors.New("the ledger was changed by something else during the run")

// Tx gathers changes that are committed together.
type Tx struct {
	store     *Store
	swaps     []thread.Swap
	committed []func()
	tallies   Tallies
}

// Begin starts a commit.
func (s *Store) Begin() *Tx { return &Tx{store: s, tallies: Tallies{}} }

func (t *Tx) swap(key string, old, value []byte) {
	if !bytes.Equal(old, value) {
		t.swaps = append(t.swaps, thread.Swap{Key: key, Old: old, New: value})
	}
}

// flag keeps a key whose only content is that it exists.
func (t *Tx) flag(key string, was, is bool) {
	switch {
	case is && !was:
		t.swap(key, nil, []byte{formatVersion})
	case was && !is:
		t.swap(key, []byte{formatVersion}, nil)
	}
}

// Commit makes every change, or none.
func (t *Tx) Commit(ctx context.Context) error {
	if t.store.readOnly {
		return nil
	}
	if len(t.swaps) > 0 {
		if err := t.store.compareAndSwap(ctx, t.swaps); err != nil {
			return err
		}
	}
	for _, update := range t.committed {
		update()
	}
	return nil
}

func (s *Store) compareAndSwap(ctx context.Context, swaps []thread.Swap) error {
	if s.fence != nil {
		swaps = append(swaps, thread.Swap{Key: s.prefix + keyFence, Old: s.fence, New: s.fence})
	}
	swapped, err := s.ledger.CompareAndSwap(ctx, swaps)
	if err != nil {
		return fmt.Errorf("write the ledger: %w", FromHost(err))
	}
	if swapped {
		return nil
	}
	keys := make([]string, len(swaps))
	for i, swap := range swaps {
		keys[i] = swap.Key
	}
	values, err := s.load(ctx, keys)
	switch {
	case err != nil:
		return err
	case s.fence != nil && !bytes.Equal(values[len(values)-1], s.fence):
		return errLeaseLost
	case slices.EqualFunc(swaps, values, func(swap thread.Swap, now []byte) bool { return bytes.Equal(swap.New, now) }):
		return nil // The call was sent twice, and lost to itself.
	}
	return ErrContended
}
