package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// The server narrows a wildcard to the indices on which the user has the right for that very request,
// and says nothing of the rest. Only a request that names an index is refused.

func hasWildcard(name string) bool { return name == "_all" || strings.Contains(name, "*") }

// searchable lists the indices that a wildcard leads a search to, and nothing for any other name.
func searchable(ctx context.Context, client *wire.Client, expression string) ([]string, error) {
	if !hasWildcard(expression) {
		return nil, nil
	}
	caps, err := fieldCaps(ctx, client, expression, "_id", func(capabilitiesReply) error { return nil })
	if errors.Is(err, eserr.ErrIndexClosed) || errors.Is(err, eserr.ErrIndexNotFound) {
		return nil, nil // The metadata tells of that.
	}
	// An index with no shard available counts, though it is listed apart.
	for _, failure := range caps.Failures {
		caps.Indices = append(caps.Indices, failure.Indices...)
	}
	return caps.Indices, err
}

// requireShown fails with [eserr.ErrForbidden] if metadata leaves out an index that an expression leads
// a search to. It asks twice, since an index may only have been created or deleted meanwhile.
func requireShown(ctx context.Context, client *wire.Client, expression string, before []string, shown func(index string) bool) error {
	missing := slices.DeleteFunc(slices.Clone(before), shown)
	if len(missing) == 0 {
		return nil
	}
	after, err := searchable(ctx, client, expression)
	for _, index := range missing {
		if slices.Contains(after, index) {
			return fmt.Errorf("%s: %w: the user may search %q, but is not shown it", lookUp(expression), eserr.ErrForbidden, index)
		}
	}
	return err
}

// requireMetadata asks about many indices at once. It passes over one that has been deleted meanwhile.
func requireMetadata(ctx context.Context, client *wire.Client, expression string, indices []string) error {
	if len(indices) == 0 {
		return nil
	}
	if wire.FitsPath(indices...) {
		_, err := wire.Call[struct{}](ctx, client, lookUp(expression), func() esapi.Request {
			return esapi.IndicesGetSettingsRequest{Index: wire.Names(indices...), Name: []string{"index.uuid"}}
		})
		if !errors.Is(err, eserr.ErrIndexNotFound) {
			return err
		}
		if len(indices) == 1 {
			return nil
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
