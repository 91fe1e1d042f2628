package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// Split divides a list of names that is too long for a request's path into lists that together match
// the same. An index can be matched by several of them.
func Split(expression string) ([]string, error) {
	if wire.FitsPath(expression) {
		return []string{expression}, nil
	}
	var (
		parts []string
		// It goes backwards, because an exclusion applies to all that comes before it.
		part, exclusions []string
	)
	flush := func() {
		if len(part) > len(exclusions) {
			parts = append(parts, strings.Join(part, ","))
		}
		part = slices.Clone(exclusions)
	}
	names := strings.Split(expression, ",")
	for i, name := range slices.Backward(names) {
		if strings.HasPrefix(name, "-") {
			flush()
			exclusions = slices.Insert(exclusions, 0, name)
			part = slices.Clone(exclusions)
			continue
		}
		if !wire.FitsPath(append([]string{name}, part...)...) {
			flush()
		}
		if len(part) == len(exclusions) && len(exclusions) > 0 && !hasWildcard(name) && slices.ContainsFunc(names[:i], hasWildcard) {
			// Some servers take "-name" for an exclusion only after a wildcard.
			part = slices.Insert(part, 0, matchesNothing)
		}
		if part = slices.Insert(part, 0, name); !wire.FitsPath(part...) {
			return nil, fmt.Errorf("%s: %w: a name and the exclusions after it must fit a request's path", lookUp(expression), eserr.ErrTooLarge)
		}
	}
	flush()
	return parts, nil
}

const matchesNothing = "esthread-no-such-index*"

// add takes in what another part of a long expression leads to.
func (t *Target) add(part Target) {
	t.Filtered, t.Routed, t.Limited = t.Filtered || part.Filtered, t.Routed || part.Routed, t.Limited || part.Limited
	for _, index := range part.Indices {
		at := slices.IndexFunc(t.Indices, func(known Index) bool { return known.Name == index.Name })
		switch {
		case at < 0:
			t.Indices = append(t.Indices, index)
		case len(index.Via) == 0:
			t.Indices[at] = index
		case len(t.Indices[at].Via) > 0:
			known := &t.Indices[at]
			known.Via, known.Scope = slices.Concat(known.Via, index.Via), known.Scope+index.Scope
		}
	}
}
