package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/lists"
)

// Elasticsearch 6.8 keeps each mapping under the name of a type, and cannot resolve an expression.

// DefaultType holds what new types start from, and no document.
const DefaultType = "_default_"

// Types lists the mapping types of all the indices.
func (t Target) Types() (types []string) {
	for _, index := range t.Indices {
		types = append(types, index.Types...)
	}
	return lists.SortedDistinct(types)
}

// RequireTypes refuses a type that would match nothing.
func (t Target) RequireTypes(names ...string) error {
	for _, name := range names {
		switch known := t.Types(); {
		case len(known) == 0:
			return fmt.Errorf("%w: %q has no mapping types, which ended with Elasticsearch 6", eserr.ErrInvalid, t.Name)
		case !slices.Contains(known, name):
			return fmt.Errorf("%w: %q has no type %q, only %q", eserr.ErrInvalid, t.Name, name, known)
		}
	}
	return nil
}

func describeTyped(ctx context.Context, client *wire.Client, name string) (map[string]metadata, error) {
	type typed struct {
		metadata
		Mappings map[string]mappings `json:"mappings"`
	}
	reply, err := wire.CallChecked(ctx, client, lookUp(name), describeRequest(name), func(reply map[string]typed) error {
		return wire.Expect(lookUp(name), "index", len(reply) > 0 || isPattern(name))
	})
	all := map[string]metadata{}
	for indexName, index := range reply {
		delete(index.Mappings, DefaultType)
		index.types = lists.SortedKeys(index.Mappings)
		if len(index.types) > 0 {
			index.metadata.Mappings = index.Mappings[index.types[0]]
		}
		if strings.HasPrefix(index.Settings.MadeBy, "5") {
			index.Settings.NoSeqNo = "true" // What version 5 wrote has none, and its shards look unwritten.
		}
		all[indexName] = index.metadata
	}
	return all, err
}

func listTyped(ctx context.Context, client *wire.Client, expression string) (listing Listing, _ error) {
	all, err := describeTyped(ctx, client, expression)
	if err != nil {
		return listing, err
	}
	type state struct{ Index, Status string }
	states, err := wire.Call[[]state](ctx, client, lookUp(expression), func() esapi.Request {
		return esapi.CatIndicesRequest{Index: wire.Names(expression), Format: "json", H: []string{"index", "status"}}
	})
	// The server has applied any exclusions.
	wanted := strings.Join(lists.Keep(strings.Split(expression, ","), func(part string) bool { return part[0] != '-' }), ",")
	matches := func(name string) bool { return expression == "_all" || covers(wanted, name) }
	behind := map[string][]string{}
	for _, name := range lists.SortedKeys(all) {
		index := ListedIndex{Name: name, Types: all[name].types}
		if slices.Contains(states, state{name, "close"}) {
			index.Attributes = []string{"closed"}
		}
		if matches(name) {
			listing.Indices = append(listing.Indices, index)
		}
		for _, alias := range lists.Keep(lists.SortedKeys(all[name].Aliases), matches) {
			behind[alias] = append(behind[alias], name)
		}
	}
	for _, alias := range lists.SortedKeys(behind) {
		listing.Aliases = append(listing.Aliases, ListedAlias{Name: alias, Indices: behind[alias]})
	}
	return listing, err
}
