// Package storerule holds the rules that the library's own stores share, so that a test on the
// in-memory store says something about the SQL one.
package storerule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/mapping"
)

// MaxIDLength lets an id and a channel's name fit together into one entry of a PostgreSQL index.
const MaxIDLength = 2400

// CheckItem says why an item cannot be stored.
func CheckItem(item mapping.Item) error {
	if item.ID == "" {
		return errors.New("the item has no id")
	}
	if len(item.ID) > MaxIDLength {
		return fmt.Errorf("the id has %d bytes, and the limit is %d", len(item.ID), MaxIDLength)
	}
	if slices.Contains(item.Shapes, "") {
		return errors.New("a shape's name is empty")
	}
	if !allText(item.ID, item.Name, item.Owner, item.Locator.Index, item.Locator.ID) ||
		!allText(item.Shapes...) || !utf8.Valid(item.Properties) {
		return errors.New("the item holds text that is not UTF-8")
	}
	properties := Properties(item)
	if !jsonscan.Valid(properties) || bytes.TrimSpace(properties)[0] != '{' {
		return errors.New("the properties are not a JSON object")
	}
	return nil
}

// CheckItems is [CheckItem] for a host's own write, which fails as a whole.
func CheckItems(items []mapping.Item) error {
	for _, item := range items {
		if err := CheckItem(item); err != nil {
			return fmt.Errorf("%w: item %.80q: %w", eserr.ErrInvalid, item.ID, err)
		}
	}
	return nil
}

// CheckChange says why a change is rejected whatever the store holds.
func CheckChange(change thread.Change) error {
	switch {
	case change.Before == nil && change.After == nil:
		return errors.New("the change names no item")
	case change.After == nil:
		return nil
	case change.Before != nil && change.Before.ID != change.After.ID:
		return errors.New("a change cannot give an item another id")
	}
	return CheckItem(*change.After)
}

// Holds reports whether a change's condition is met by what the channel finds under its id.
func Holds(before *mapping.Item, current thread.Lookup) bool {
	switch {
	case before == nil:
		return current.Status == thread.Deleted
	case current.Status != thread.Found:
		return false
	case before.Version != "":
		return before.Version == current.Item.Version
	}
	return SameContent(*before, current.Item)
}

// SameContent reports whether two items are equal but for their versions.
func SameContent(a, b mapping.Item) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Locator == b.Locator && SameAudience(a, b) &&
		bytes.Equal(Properties(a), Properties(b))
}

// SameAudience reports whether two states of an item are sure to be seen by the same channels.
func SameAudience(a, b mapping.Item) bool {
	return a.Owner == b.Owner && slices.Equal(a.Shapes, b.Shapes)
}

// Properties gives an item's properties, with {} for none.
func Properties(item mapping.Item) json.RawMessage {
	if len(item.Properties) == 0 {
		return json.RawMessage("{}")
	}
	return item.Properties
}

// CheckLinkChange says why a channel's change is rejected, given what it finds at the link's ends.
func CheckLinkChange(change thread.LinkChange, source, target thread.Status) error {
	switch {
	case source == thread.Unsubscribed:
		return fmt.Errorf("the channel does not see the link's source %q", change.Link.Source)
	case change.Remove:
		return nil
	}
	return CheckLink(change.Link, source != thread.Deleted, target != thread.Deleted)
}

// CheckLink says why a link cannot be added, given which of its ends exist.
func CheckLink(link mapping.Link, hasSource, hasTarget bool) error {
	switch {
	case !hasSource:
		return fmt.Errorf("%w: %q, the source of a link", eserr.ErrItemNotFound, link.Source)
	case !hasTarget:
		return fmt.Errorf("%w: %q, the target of a link", eserr.ErrItemNotFound, link.Target)
	case !allText(link.Name):
		return fmt.Errorf("%w: the link's name %q is not UTF-8", eserr.ErrInvalid, link.Name)
	}
	return nil
}

// Rejection is the result of a change that is refused for the given cause.
func Rejection(cause error) thread.Result {
	return thread.Result{Outcome: thread.Rejected, Reason: cause.Error()}
}

// NotFound is the error for ids that no item has, and nil for none.
func NotFound(ids ...string) error {
	const most = 10
	switch {
	case len(ids) == 0:
		return nil
	case len(ids) == 1:
		return fmt.Errorf("%w: %q", eserr.ErrItemNotFound, ids[0])
	case len(ids) > most:
		return fmt.Errorf("%w: %q and %d more", eserr.ErrItemNotFound, ids[:most], len(ids)-most)
	}
	return fmt.Errorf("%w: %q", eserr.ErrItemNotFound, ids)
}

// CheckLimit refuses a page size that would make a listing look finished.
func CheckLimit(limit int) error {
	if limit < 1 {
		return fmt.Errorf("%w: the limit of a page is %d, and must be positive", eserr.ErrInvalid, limit)
	}
	return nil
}

// CheckSwaps refuses a call that breaks the contract of [thread.Ledger].
func CheckSwaps(swaps []thread.Swap) error {
	named := make(map[string]bool, len(swaps))
	for _, swap := range swaps {
		switch {
		case !isKey(swap.Key):
			return fmt.Errorf("%w: ledger key %.80q is not 1 to %d bytes of printable ASCII",
				eserr.ErrInvalid, swap.Key, thread.MaxKeyLength)
		case named[swap.Key]:
			return fmt.Errorf("%w: ledger key %q is named twice", eserr.ErrInvalid, swap.Key)
		case swap.New != nil && len(swap.New) == 0:
			return fmt.Errorf("%w: the value for ledger key %q is empty", eserr.ErrInvalid, swap.Key)
		}
		named[swap.Key] = true
	}
	return nil
}

func isKey(key string) bool {
	for _, char := range []byte(key) {
		if char < ' ' || char > '~' {
			return false
		}
	}
	return key != "" && len(key) <= thread.MaxKeyLength
}

func allText(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) })
}

// CompareLinks orders links by source, name and target.
func CompareLinks(a, b mapping.Link) int {
	return slices.Compare([]string{a.Source, a.Name, a.Target}, []string{b.Source, b.Name, b.Target})
}
