package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

// values holds JSON text by name. Nil is a missing document or item. It is never changed in place.
type values map[string]string

func parseValues(object []byte) values {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // What is no object has no values, and the checks miss them.
	parsed := values{}
	for name, value := range members {
		parsed[name] = string(value)
	}
	return parsed
}

// with gives a copy in which name has the value, or is absent if that is empty.
func (v values) with(name, value string) values {
	changed := values{}
	maps.Copy(changed, v)
	if changed[name] = value; value == "" {
		delete(changed, name)
	}
	return changed
}

func (v values) equal(other values) bool { return (v == nil) == (other == nil) && maps.Equal(v, other) }

func (v values) String() string {
	if v == nil {
		return "none"
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		members = append(members, fmt.Sprintf("%q:%s", name, v[name]))
	}
	return "{" + strings.Join(members, ",") + "}"
}

type item struct {
	mapping.Item
	values values
}

type relationEntry struct {
	Source       mapping.Locator `json:"sourceLocator"`
	Name         string          `json:"relationExternalName"`
	Target       mapping.Locator `json:"targetLocator"`
	TargetItemID string          `json:"targetItemId,omitzero"`
	Channel      string          `json:"channel,omitzero"`
}

type controlEntry struct {
	Locator mapping.Locator `json:"locator"`
	Channel string          `json:"channel"`
	ItemID  string          `json:"itemId"`
	Pending bool            `json:"pending"`
}

// subscription is to an item's id or to a shape.
type subscription struct{ channel, to string }

// sides is all that the cluster and the thread hold at one instant.
type sides struct {
	documents     map[mapping.Locator]values
	relations     map[mapping.Locator]relationEntry
	control       map[mapping.Locator]controlEntry
	items         map[string]item
	links         map[mapping.Link]bool
	subscriptions map[subscription]bool
}

func newSides() sides {
	return sides{
		map[mapping.Locator]values{}, map[mapping.Locator]relationEntry{}, map[mapping.Locator]controlEntry{},
		map[string]item{}, map[mapping.Link]bool{}, map[subscription]bool{},
	}
}

func (s sides) clone() sides {
	return sides{
		maps.Clone(s.documents), maps.Clone(s.relations), maps.Clone(s.control),
		maps.Clone(s.items), maps.Clone(s.links), maps.Clone(s.subscriptions),
	}
}

// store notes a write to the cluster. A nil source is a delete.
func (s sides) store(at mapping.Locator, source []byte) {
	switch {
	case source == nil:
		delete(s.documents, at)
		delete(s.relations, at)
		delete(s.control, at)
	case strings.HasSuffix(at.Index, "relations"):
		var entry relationEntry
		_ = json.Unmarshal(source, &entry) // A malformed entry names no link.
		s.relations[at] = entry
	case strings.HasSuffix(at.Index, "control"):
		var entry controlEntry
		_ = json.Unmarshal(source, &entry) // Nor does it claim a document.
		s.control[at] = entry
	default:
		s.documents[at] = parseValues(source).with(memserver.Added, "")
	}
}

func (s sides) claim(document mapping.Locator) (entry controlEntry, claimed bool) {
	for _, entry := range s.control {
		if entry.Locator == document {
			return entry, true
		}
	}
	return entry, false
}

func (s sides) pending(document mapping.Locator) bool {
	entry, _ := s.claim(document)
	return entry.Pending
}

// lines describes the sides without what two equal outcomes may differ in: versions, and the ids of entries.
func (s sides) lines() []string {
	var lines []string
	for at, document := range s.documents {
		lines = append(lines, fmt.Sprint("document ", at, " ", document))
	}
	for at, entry := range s.relations {
		lines = append(lines, fmt.Sprintf("%s %+v", at.Index, entry))
	}
	for _, entry := range s.control {
		lines = append(lines, fmt.Sprintf("control %+v", entry))
	}
	for id, item := range s.items {
		lines = append(lines, fmt.Sprintln("item", id, item.Owner, item.Shapes, item.Name, item.Locator, item.values))
	}
	for link := range s.links {
		lines = append(lines, fmt.Sprint("link ", link))
	}
	return lines
}

// difference lists the lines that only one side has, and is empty if there are none.
func difference(firstName string, first []string, secondName string, second []string) string {
	surplus := map[string]int{}
	for _, line := range first {
		surplus[line]++
	}
	for _, line := range second {
		surplus[line]--
	}
	text := ""
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] > 0 {
			text += "\n  only " + firstName + ": " + strings.TrimSpace(line)
		} else if surplus[line] < 0 {
			text += "\n  only " + secondName + ": " + strings.TrimSpace(line)
		}
	}
	return text
}

// keysOf gives the keys of all the maps, in an order that is the same on every run.
func keysOf[K comparable, V any](all ...map[K]V) []K {
	texts := map[K]string{}
	for _, one := range all {
		for key := range one {
			texts[key] = sortText(key)
		}
	}
	return slices.SortedFunc(maps.Keys(texts), func(a, b K) int { return strings.Compare(texts[a], texts[b]) })
}

func sortText[K comparable](key K) string {
	switch key := any(key).(type) {
	case string:
		return key
	case mapping.Locator:
		return key.String()
	}
	return fmt.Sprint(key)
}
