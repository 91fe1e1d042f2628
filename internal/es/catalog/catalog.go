// Package catalog finds out what a name stands for: which indices, and what can be done with them.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// Kind is what a name denotes.
type Kind string

// The kinds of name.
const (
	KindIndex      Kind = "index"
	KindAlias      Kind = "alias"
	KindDataStream Kind = "data stream"
	// KindPattern is a wildcard, a list with commas, or date math.
	KindPattern Kind = "pattern"
)

// Target is a resolved name.
type Target struct {
	Name string
	Kind Kind
	// Indices is sorted by name, and never empty.
	Indices []Index
	// Filtered and Routed say that the name leads through an alias with a filter, or with routing.
	Filtered, Routed bool
	// Limited says that the user may search but not see metadata. Then Kind is inferred from the
	// names, a closed index is an error, and of an Index only Name, DataStream, Via, Shards,
	// NoSeqNo and VectorsExcluded are set.
	Limited bool
}

// Index is a concrete index.
type Index struct {
	Name string
	// UUID changes when the index is created anew, and HistoryUUID when a snapshot is restored over
	// it. Either is empty where the server does not show it.
	UUID, HistoryUUID string
	// Shards is zero where shards cannot be addressed: on serverless, or without rights on the index.
	Shards     int
	Closed     bool
	Aliases    []string
	DataStream string
	// Via holds the names that a search must go through, because they may hide part of the index.
	// It is empty when the target covers the whole index.
	Via []string
	// Scope changes whenever the filters or routing of Via do.
	Scope string

	// JoinField names the top-level field of the type join, if there is one.
	JoinField string

	NoSeqNo bool
	// Pipeline says that a default or final ingest pipeline can rewrite documents.
	// FinalPipeline says that one is of the kind which no write can skip.
	Pipeline, FinalPipeline bool
	SourceDisabled          bool
	// SourceFiltered says that the mapping has includes or excludes for _source.
	SourceFiltered bool
	// SourceSynthetic says that _source is rebuilt from the indexed values.
	SourceSynthetic bool
	// VectorsExcluded says that _source can lack vector fields unless they are asked for. It holds
	// whatever the mapping says, since any write of a long list of numbers adds such a field.
	VectorsExcluded bool
	// HasVectors says that the mapping has a vector field.
	HasVectors bool
	// Types lists the mapping's, before Elasticsearch 7.
	Types []string
	// Meta is the mapping's _meta.
	Meta json.RawMessage
}

// Resolve looks up an index, alias, data stream or pattern. One that matches no index is
// [eserr.ErrIndexNotFound].
func Resolve(ctx context.Context, client *wire.Client, name string) (Target, error) {
	if err := CheckName(name); err != nil {
		return Target{}, err
	}
	server, err := client.Server(ctx)
	if err != nil {
		return Target{}, err
	}
	parts, err := Split(name)
	if err != nil {
		return Target{}, err
	}
	target := Target{Name: name, Kind: KindPattern}
	for _, part := range parts {
		found, err := fromMetadata(ctx, client, server, part)
		if errors.Is(err, eserr.ErrForbidden) {
			found, err = fromSearches(ctx, client, server, part)
		}
		if err != nil {
			return Target{}, err
		}
		if len(parts) == 1 {
			target = found
		} else {
			target.add(found)
		}
	}
	if len(target.Indices) == 0 {
		return Target{}, fmt.Errorf("%s: %w", lookUp(name), eserr.ErrIndexNotFound)
	}
	slices.SortFunc(target.Indices, func(a, b Index) int { return strings.Compare(a.Name, b.Name) })
	return target, nil
}

// RequireOpen fails with [eserr.ErrIndexClosed] if any of the indices is closed.
func (t Target) RequireOpen() error {
	for _, index := range t.Indices {
		if index.Closed {
			return fmt.Errorf("%s: %w: %q", lookUp(t.Name), eserr.ErrIndexClosed, index.Name)
		}
	}
	return nil
}

// Confirm fails with [eserr.ErrIndexChanged] if the name no longer leads to each of the indices, as far as
// the user can see. A data stream may have dropped some.
func (t Target) Confirm(ctx context.Context, client *wire.Client) error {
	if t.Limited {
		return nil
	}
	now, err := Identities(ctx, client, t.Name)
	if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
		return err
	}
	for _, was := range t.Indices {
		identity, found := now[was.Name]
		if !found && was.DataStream != "" && len(now) > 0 {
			continue
		}
		if !found || identity != (Identity{UUID: was.UUID, HistoryUUID: was.HistoryUUID}) {
			return fmt.Errorf("%w: %q was deleted or replaced during the run", eserr.ErrIndexChanged, t.Name)
		}
	}
	return nil
}

// CheckName refuses a name that a request's path would take for something other than local indices.
func CheckName(name string) error {
	for part := range strings.SplitSeq(name, ",") {
		var problem string
		switch {
		case part == "":
			problem = "an index name is empty"
		case part != strings.TrimSpace(part):
			problem = "an index name cannot begin or end with a space"
		case part == "." || part == ".." || part[0] == '_' && name != "_all":
			problem = "no index can have this name"
		case part[0] != '<' && strings.Contains(part, ":"):
			problem = "an index on a remote cluster needs a connection to that cluster"
		default:
			continue
		}
		return fmt.Errorf("%s: %w: %s", lookUp(name), eserr.ErrInvalid, problem)
	}
	return nil
}

func lookUp(name string) string { return "look up " + quote(name) }

// quote gives an expression for a message, less the end of a long list.
func quote(expression string) string {
	const most = 300
	if len(expression) > most {
		return fmt.Sprintf("%.*q…", most, expression)
	}
	return strconv.Quote(expression)
}

func isPattern(name string) bool { return name == "_all" || strings.ContainsAny(name, "*,<") }
