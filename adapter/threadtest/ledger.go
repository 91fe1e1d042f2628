package threadtest

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
)

// Ledger is a [thread.Ledger] in memory. A call that breaks the interface's contract is an error.
type Ledger struct {
	mutex  sync.Mutex
	values map[string][]byte
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger { return &Ledger{values: map[string][]byte{}} }

// Load implements [thread.Ledger].
func (l *Ledger) Load(ctx context.Context, keys []string) (values [][]byte, err error) {
	err = locked(ctx, &l.mutex, func() error {
		for _, key := range keys {
			values = append(values, bytes.Clone(l.values[key]))
		}
		return nil
	})
	return values, err
}

// Scan implements [thread.Ledger].
func (l *Ledger) Scan(ctx context.Context, keys thread.Range) (entries []thread.Entry, err error) {
	if err := storerule.CheckLimit(keys.Limit); err != nil {
		return nil, err
	}
	err = locked(ctx, &l.mutex, func() error {
		var within []string
		for key := range l.values {
			if keys.After < key && key < keys.Before {
				within = append(within, key)
			}
		}
		slices.Sort(within)
		for _, key := range within[:min(len(within), keys.Limit)] {
			entries = append(entries, thread.Entry{Key: key, Value: bytes.Clone(l.values[key])})
		}
		return nil
	})
	return entries, err
}

// CompareAndSwap implements [thread.Ledger].
func (l *Ledger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (swapped bool, err error) {
	if err := storerule.CheckSwaps(swaps); err != nil {
		return false, err
	}
	err = locked(ctx, &l.mutex, func() error {
		if slices.ContainsFunc(swaps, func(swap thread.Swap) bool { return !bytes.Equal(l.values[swap.Key], swap.Old) }) {
			return nil
		}
		for _, swap := range swaps {
			if swap.New == nil {
				delete(l.values, swap.Key)
			} else {
				l.values[swap.Key] = bytes.Clone(swap.New)
			}
		}
		swapped = true
		return nil
	})
	return swapped, err
}
