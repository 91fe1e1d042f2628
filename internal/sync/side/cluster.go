// Package side is the two sides as a run sees them: the cluster and the host's thread. Each has gets,
// scans, changes, and conditional writes whose fate is always worked out.
package side

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// Cluster knows indices by the names that a channel uses, and remembers what it has looked up. It is
// safe for concurrent use.
type Cluster struct {
	Reader    *source.Reader
	Control   *control.Index
	Relations *linkindex.Index
	client    *wire.Client
	sink      *sink.Client
	meter     *Meter
	choice    choice
	// asGiven says that writes skip an index's default pipeline.
	asGiven bool
	// whole reads a request with no cursor.
	whole func() *source.Builder[Glimpse]

	// creating is held while an index is made, so that it is made once.
	creating sync.Mutex
	mu       sync.Mutex
	indices  map[string]*Index
	// unrefreshed holds the names that were written to, and writes counts what the server has acknowledged.
	unrefreshed map[string]bool
	writes      Writes
}

// Meter counts the bytes of the documents and items that were read.
type Meter = atomic.Int64

// NewCluster sends no request.
func NewCluster(config *plan.Config, meter *Meter) (*Cluster, error) {
	transport := wire.Watch(config.Transport, wire.Patience{Silence: config.Silence, Logger: config.Logger})
	policy := config.Retry.Exported()
	c := &Cluster{client: &wire.Client{Transport: transport, Retry: config.Retry}, meter: meter}
	c.Forget()
	if config.Copy != nil {
		c.choice = choice{query: config.Copy.Query, mappingType: config.Copy.Type}
	}
	c.whole = func() *source.Builder[Glimpse] {
		return source.NewBuilder[Glimpse]().
			ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
			Retry(policy).Logger(config.Logger)
	}
	var errs [4]error
	c.Reader, errs[0] = source.NewReader(source.Config{
		Transport: transport, Retry: policy, PageSize: config.BatchSize, Logger: config.Logger,
	})
	c.sink, errs[1] = sink.NewClient(sink.Config{
		Transport: transport, Retry: policy, ReadBack: sink.ReadBackNever,
		// A shard works on one request with one thread, so a batch goes as several at once.
		BatchItems: 500,
	})
	c.Control, errs[2] = control.Open(transport, config.ControlIndex, config.Retry)
	c.Relations, errs[3] = linkindex.Open(transport, config.RelationsIndex, config.Retry)
	return c, cmp.Or(errs[:]...)
}

// Forget drops all that is remembered of the indices.
func (c *Cluster) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.indices, c.unrefreshed, c.writes = map[string]*Index{}, map[string]bool{}, Writes{}
}

// Reach fails if the server cannot be used at all.
func (c *Cluster) Reach(ctx context.Context) error {
	_, err := c.Server(ctx)
	return err
}

// Server says what the server is.
func (c *Cluster) Server(ctx context.Context) (wire.Server, error) { return c.client.Server(ctx) }

func (c *Cluster) remembered(name string) *Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.indices[name]
}

// remember keeps what is known of an index, unless another look has been kept since the earlier one.
func (c *Cluster) remember(earlier, index *Index) *Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.indices[index.Name]; kept == earlier || kept.Missing() {
		c.indices[index.Name] = index
	}
	return c.indices[index.Name]
}

// extend adds a concrete index, which a later look has shown, to what is remembered of a name.
func (c *Cluster) extend(later *Index, concrete string) *Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.indices[later.Name]; !kept.Covers(concrete) {
		c.indices[later.Name] = kept.with(later, concrete)
	}
	return c.indices[later.Name]
}

// Index looks up a name once. A missing index is no error, and a closed one is.
func (c *Cluster) Index(ctx context.Context, name string) (*Index, error) {
	if index := c.remembered(name); index != nil {
		return index, nil
	}
	return c.Appeared(ctx, name)
}

// Appeared looks up a name again if it was missing, since another channel may have made it.
func (c *Cluster) Appeared(ctx context.Context, name string) (*Index, error) {
	earlier := c.remembered(name)
	if earlier != nil && !earlier.Missing() {
		return earlier, nil
	}
	index, err := c.Resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.remember(earlier, index), nil
}

// Resolve looks up a name as it is now, and leaves what was remembered of it as it is.
func (c *Cluster) Resolve(ctx context.Context, name string) (*Index, error) {
	target, err := catalog.Resolve(ctx, c.client, name)
	if err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
		return nil, err
	}
	target.Filtered = target.Filtered || c.choice.narrows(target)
	for i, index := range target.Indices {
		target.Indices[i].Pipeline = index.FinalPipeline || index.Pipeline && !c.asGiven
	}
	return NewIndex(name, target), target.RequireOpen()
}

// Expand gives the names that a pattern stands for: concrete indices, and data streams. An index that
// it reaches only through a filtered alias is returned apart. What the list excludes is left out.
func (c *Cluster) Expand(
	ctx context.Context, pattern string, listed mapping.Indices,
) (names, filtered []string, err error) {
	target, err := catalog.Resolve(ctx, c.client, pattern)
	if errors.Is(err, eserr.ErrIndexClosed) {
		// For a user who may only search, the server has to leave it out. It refuses to exclude a missing name.
		for _, binding := range lists.Keep(listed, mapping.Binding.IsExclusion) {
			pattern += "," + binding.Index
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
	return lists.SortedDistinct(names), filtered, target.RequireOpen()
}

// Create makes a concrete index for a name that was found missing, from the body of a create request. Where
// the two differ, that body gives the alias.
func (c *Cluster) Create(ctx context.Context, name, concrete string, body json.RawMessage) error {
	c.creating.Lock()
	defer c.creating.Unlock()
	earlier, err := c.Index(ctx, name)
	if err != nil || !earlier.Missing() {
		return err
	}
	made, err := c.sink.EnsureIndex(ctx, concrete, body)
	if err != nil {
		return err
	}
	index, err := c.Resolve(ctx, name)
	if err != nil {
		return err
	}
	if index.Missing() && !made && concrete != name {
		return fmt.Errorf("%w: the alias %q is missing, though its index %q exists: add the alias again, or delete the index",
			eserr.ErrIndexNotFound, name, concrete)
	}
	if index.Missing() {
		return fmt.Errorf("create index %q: %w right after it was made", name, eserr.ErrIndexNotFound)
	}
	index.New = made
	c.remember(c.remembered(name), index)
	return nil
}

// Refresh makes an index's writes searchable, if the user may. Without that right, the server's own
// timer does it.
func (c *Cluster) Refresh(ctx context.Context, name string) error {
	_, err := c.TryRefresh(ctx, name)
	return err
}

// TryRefresh is [Cluster.Refresh], and reports whether every shard was refreshed.
func (c *Cluster) TryRefresh(ctx context.Context, name string) (done bool, err error) {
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
	c.mu.Lock()
	names := lists.SortedKeys(c.unrefreshed)
	clear(c.unrefreshed)
	c.mu.Unlock()
	for _, name := range names {
		if err := c.Refresh(ctx, name); err != nil {
			return err
		}
		err := c.Confirm(ctx, name)
		if errors.Is(err, eserr.ErrIndexChanged) {
			return fmt.Errorf("%w; if a write has made it again with a guessed mapping, "+
				"delete or replace it, and run a hard refresh", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// TakeWrites returns the writes that the server has acknowledged since the last call.
func (c *Cluster) TakeWrites() Writes {
	c.mu.Lock()
	defer c.mu.Unlock()
	writes := c.writes
	c.writes = Writes{}
	return writes
}

// noteWrites is called once the server has answered, so that a refresh which follows covers them.
func (c *Cluster) noteWrites(all []*sending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range all {
		c.unrefreshed[s.index.Name] = true
		key, known := s.index.writesKeys[s.result.Index]
		if known && s.Fate == Applied && s.result.PrimaryTerm > 0 {
			c.writes[key]++
		}
	}
}
