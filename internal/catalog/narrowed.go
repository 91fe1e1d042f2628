package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/wire"
)

// The server narrows a wildcard to the indices on which the user has the right for that very request,
// and says nothing of the rest. Only a request that names an index is refused.

func hasWildcard(name string) bool { return name == "_all" || strings.Contains(name, "*") }

// requireWholeView fails with [eserr.ErrForbidden] if an expression leads a search to an index whose
// metadata it does not show, or shows only through an alias.
func requireWholeView(ctx context.Context, client *wire.Client, expression string, shown map[string]path) error {
	if !hasWildcard(expression) {
		return nil
	}
	searchable, err := FieldCaps(ctx, client, expression, "_id")
	if errors.Is(err, eserr.ErrIndexClosed) || errors.Is(err, eserr.ErrIndexNotFound) {
		return nil // The metadata tells of that.
	}
	if err != nil {
		return err
	}
	for _, index := range searchable.Indices {
		way, listed := shown[index]
		if way.whole || listed && !covers(expression, index) {
			continue
		}
		if _, err := probe(ctx, client, index, noHits); listed && errors.Is(err, eserr.ErrForbidden) {
			continue // The user's rights are on the alias alone.
		}
		// The index may only have been created or deleted between the two requests.
		_, err := wire.Call[struct{}](ctx, client, lookUp(expression), func() esapi.Request {
			return esapi.IndicesGetSettingsRequest{Index: wire.Names(index), Name: []string{"index.uuid"}}
		})
		if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
			return fmt.Errorf("index %q: %w", index, err)
		}
	}
	return nil
}

// Spelled divides a target into targets whose names have no wildcard and fit a request's path, so that
// a request for which the user lacks a right is refused and not narrowed.
func (t Target) Spelled() []Target {
	if t.Kind != KindPattern {
		return []Target{t}
	}
	var (
		parts []Target
		names []string
	)
	for _, index := range t.Indices {
		name := index.Name
		if len(index.Via) > 0 {
			name = index.Via[0]
		}
		if len(parts) == 0 || !wire.FitsPath(append(slices.Clip(names), name)...) {
			parts, names = append(parts, Target{Kind: KindPattern}), nil
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		part := &parts[len(parts)-1]
		part.Name, part.Indices = strings.Join(names, ","), append(part.Indices, index)
	}
	return parts
}
