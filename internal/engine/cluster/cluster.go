// Package cluster is the server as the engine sees it: indices by the names that a channel uses,
// documents by their identity, and conditional writes whose fate is always worked out.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// Cluster serves one goroutine for one operation, and remembers what it has looked up.
type Cluster struct {
	Reader  *source.Reader
	client  *wire.Client
	sink    *sink.Client
	indices map[string]*Index
	written map[string]bool
	// Writes counts the writes that the server has acknowledged.
	Writes Writes
}

// New sends no request.
func New(transport esapi.Transport, policy retry.Policy, batchSize int, logger *slog.Logger) (*Cluster, error) {
	retries := cmp.Or(policy.Retries, -1)
	reader, err := source.NewReader(source.Config{
		Transport: transport, Retries: retries, RetryDelay: policy.Delay, PageSize: batchSize, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	writer, err := sink.NewClient(sink.Config{
		Transport: transport, Retries: retries, RetryDelay: policy.Delay, ReadBack: sink.ReadBackNever,
		// A shard works on one request with one thread, so a batch goes as several at once.
		BatchItems: 500,
	})
	if err != nil {
		return nil, err
	}
	return &Cluster{
		Reader: reader, sink: writer, client: &wire.Client{Transport: transport, Retry: policy},
		indices: map[string]*Index{}, written: map[string]bool{}, Writes: Writes{},
	}, nil
}

// Reach fails if the server cannot be used at all.
func (c *Cluster) Reach(ctx context.Context) error {
	_, err := c.client.Server(ctx)
	return err
}

// Index looks up a name. A missing index is no error, and a closed one is.
func (c *Cluster) Index(ctx context.Context, name string) (*Index, error) {
	if index, known := c.indices[name]; known {
		return index, nil
	}
	index := &Index{Name: name}
	if err := c.resolve(ctx, index); err != nil {
		return nil, err
	}
	c.indices[name] = index
	return index, nil
}

// Afresh looks up a name as it is now, and leaves what was remembered of it as it is.
func (c *Cluster) Afresh(ctx context.Context, name string) (*Index, error) {
	index := &Index{Name: name}
	return index, c.resolve(ctx, index)
}

// Appeared looks up a name again if it was missing, since another channel may have made it.
func (c *Cluster) Appeared(ctx context.Context, name string) (*Index, error) {
	if index, known := c.indices[name]; known && index.Missing() {
		return index, c.resolve(ctx, index)
	}
	return c.Index(ctx, name)
}

func (c *Cluster) resolve(ctx context.Context, index *Index) error {
	target, err := catalog.Resolve(ctx, c.client, index.Name)
	if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
		return err
	}
	index.set(target)
	return target.RequireOpen()
}

// Expand gives the names that a pattern stands for: concrete indices, and data streams. An index that
// it reaches only through a filtered alias is returned apart. What the list excludes is left out.
func (c *Cluster) Expand(ctx context.Context, pattern string, listed mapping.Indices) (names, filtered []string, err error) {
	target, err := catalog.Resolve(ctx, c.client, pattern)
	if errors.Is(err, eserr.ErrIndexClosed) {
		// For a user who may only search, the server has to leave it out. It refuses to exclude a missing name.
		for _, binding := range listed {
			if binding.IsExclusion() {
				pattern += "," + binding.Index
			}
		}
		if narrowed, refusal := catalog.Resolve(ctx, c.client, pattern); refusal == nil {
			target, err = narrowed, nil
		}
	}
	if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
		return nil, nil, err
	}
	target.Indices = slices.DeleteFunc(target.Indices, func(index catalog.Index) bool {
		return listed.Excludes(cmp.Or(index.DataStream, index.Name))
	})
	for _, index := range target.Indices {
		switch {
		case index.DataStream != "":
			names = append(names, index.DataStream)
		case len(index.Via) > 0 && !target.Limited:
			filtered = append(filtered, index.Name)
		default:
			names = append(names, index.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), filtered, target.RequireOpen()
}

// Create makes a missing index from the body of a create request.
func (c *Cluster) Create(ctx context.Context, index *Index, body json.RawMessage) error {
	if !index.Missing() {
		return nil
	}
	var err error
	if index.New, err = c.sink.EnsureIndex(ctx, index.Name, body); err != nil {
		return err
	}
	if err := c.resolve(ctx, index); err != nil || !index.Missing() {
		return err
	}
	return fmt.Errorf("create index %q: %w right after it was made", index.Name, eserr.ErrIndexNotFound)
}

// Refresh makes an index's writes searchable, if the user may. Without that right, the server's own
// timer does it.
func (c *Cluster) Refresh(ctx context.Context, name string) error {
	_, err := c.refresh(ctx, name)
	return err
}

func (c *Cluster) refresh(ctx context.Context, name string) (done bool, err error) {
	type reply struct {
		Shards *wire.Shards `json:"_shards"`
	}
	operation := fmt.Sprintf("refresh %q", name)
	refreshed, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.IndicesRefreshRequest{Index: wire.Names(name)}
	}, func(r reply) error { return wire.Expect(operation, "tally of shards", r.Shards != nil) })
	if errors.Is(err, eserr.ErrForbidden) || errors.Is(err, eserr.ErrIndexNotFound) {
		return false, nil
	}
	return err == nil && len(refreshed.Shards.Failures) == 0, err
}

// RefreshWritten refreshes every index that was written to since the last call, and fails if one is no
// longer the index that was meant: the server makes a missing one for any write.
func (c *Cluster) RefreshWritten(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(c.written)) {
		if err := c.Refresh(ctx, name); err != nil {
			return err
		}
		if err := c.Confirm(ctx, c.indices[name]); errors.Is(err, eserr.ErrIndexChanged) {
			return fmt.Errorf("%w; if a write has made it again with a guessed mapping, delete or replace it, and run a hard refresh", err)
		} else if err != nil {
			return err
		}
		delete(c.written, name)
	}
	return nil
}
