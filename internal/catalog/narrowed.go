package catalog

import (
	"context"
	"errors"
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
// metadata the user may not see. It asks about those that are not known to be shown.
func requireWholeView(ctx context.Context, client *wire.Client, expression string, shown func(index string) bool) error {
	if !hasWildcard(expression) {
		return nil
	}
	searchable, err := fieldCaps(ctx, client, expression, "_id", func(capabilitiesReply) error { return nil })
	if errors.Is(err, eserr.ErrIndexClosed) || errors.Is(err, eserr.ErrIndexNotFound) {
		return nil // The metadata tells of that.
	}
	if err != nil {
		return err
	}
	// An index with no shard available counts, though it is listed apart.
	for _, failure := range searchable.Failures {
		searchable.Indices = append(searchable.Indices, failure.Indices...)
	}
	return requireMetadata(ctx, client, expression, slices.DeleteFunc(searchable.Indices, shown))
}

// requireMetadata asks about many indices at once, and about each only where that is refused.
func requireMetadata(ctx context.Context, client *wire.Client, expression string, indices []string) error {
	if len(indices) == 0 {
		return nil
	}
	if wire.FitsPath(indices...) {
		_, err := wire.Call[struct{}](ctx, client, lookUp(expression), func() esapi.Request {
			return esapi.IndicesGetSettingsRequest{Index: wire.Names(indices...), Name: []string{"index.uuid"}}
		})
		switch deleted := errors.Is(err, eserr.ErrIndexNotFound); {
		case !deleted && !errors.Is(err, eserr.ErrForbidden):
			return err
		case len(indices) > 1:
		case deleted:
			return nil
		default:
			if _, denied := probe(ctx, client, indices[0], noHits); errors.Is(denied, eserr.ErrForbidden) {
				return nil // The user's rights are on an alias alone.
			}
			return err
		}
	}
	half := len(indices) / 2
	if err := requireMetadata(ctx, client, expression, indices[:half]); err != nil {
		return err
	}
	return requireMetadata(ctx, client, expression, indices[half:])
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
