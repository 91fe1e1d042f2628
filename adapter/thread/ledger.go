package thread

import "context"

// MaxKeyLength is the most bytes that a ledger key has.
const MaxKeyLength = 1024

// Ledger is an ordered key-value store for the state of channels, which can share one. Keys are
// printable ASCII and are ordered by their bytes. Values are opaque and never empty.
type Ledger interface {
	// Load returns one value for each key, in the same order, and nil for a key that is absent.
	Load(ctx context.Context, keys []string) ([][]byte, error)
	// Scan returns the first entries of a range, in ascending order of key. Fewer entries than the
	// limit means that the range has no more.
	Scan(ctx context.Context, keys Range) ([]Entry, error)
	// CompareAndSwap makes all of the swaps, durably and as one transaction, if every key holds its
	// old value. Otherwise it makes none and returns false. A call names a key at most once.
	CompareAndSwap(ctx context.Context, swaps []Swap) (bool, error)
}

// Range is the keys that are greater than After and less than Before.
type Range struct {
	After  string
	Before string
	// Limit is the most entries to return. It is positive.
	Limit int

	_ [0]func()
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte

	_ [0]func()
}

// Swap replaces a key's value. Nil stands for an absent key, so a nil Old creates and a nil New
// deletes. With equal values it is only a condition, which must still hold when the others commit.
type Swap struct {
	Key string
	Old []byte
	New []byte

	_ [0]func()
}
