package sink

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
)

const maxWorkers = 1024

// ReadBack says which conflicts are checked against the stored document, to see whether the item
// met an earlier send of itself.
type ReadBack uint8

const (
	// ReadBackAlways checks every conflict, because a proxy can repeat a request unseen.
	ReadBackAlways ReadBack = iota
	// ReadBackResent checks only items that this process sent twice. To create a document that
	// exists is then a conflict even if the two are equal.
	ReadBackResent
	// ReadBackNever is for callers that read back by themselves.
	ReadBackNever
)

// Config holds a client's settings. Only Transport is required.
type Config struct {
	Transport esapi.Transport
	// BatchItems is the most items in one request. Zero means 1000.
	BatchItems int
	// BatchBytes is the most bytes in one request; a larger item goes alone. Zero means 2 MiB.
	BatchBytes int
	// MaxItemBytes fails a larger body without sending it. Zero means 100 MiB, the server's default.
	MaxItemBytes int
	// Workers is the most requests under way for one Write or Writer. Zero means 4.
	Workers int
	// Retry says how a failed request is tried again. Nil means five times, after a first pause of 500 ms.
	// The count begins anew whenever an item gets through.
	Retry *esretry.Policy
	// Deprecated: Use Retry. Here zero means five retries, and a negative number none.
	Retries int
	// Deprecated: Use Retry.
	RetryDelay time.Duration
	// RequestTimeout limits one try. Zero means 2 minutes. A reply that stops halfway is given up after
	// 45 seconds at most.
	RequestTimeout time.Duration
	// ReadBack is ReadBackAlways by default.
	ReadBack ReadBack
	// Refresh makes each request's writes searchable before it returns, which is slow.
	Refresh bool

	_ [0]func()
}

// Client writes to one cluster. It is safe for concurrent use and needs no closing.
type Client struct {
	config    Config
	wire      *wire.Client
	telemetry *telemetry
	seed      maphash.Seed
	ceiling   ceiling
}

// NewClient checks the settings. It sends nothing.
func NewClient(config Config) (*Client, error) {
	if fault := config.fault(); fault != "" {
		return nil, fmt.Errorf("sink: %w: %s", eserr.ErrInvalid, fault)
	}
	return newClient(config.withDefaults()), nil
}

// Config returns the client's settings, with each zero replaced by its default.
func (c *Client) Config() Config { return c.config }

func (c Config) withDefaults() Config {
	c.BatchItems = cmp.Or(c.BatchItems, 1000)
	c.BatchBytes = cmp.Or(c.BatchBytes, 2<<20)
	c.MaxItemBytes = cmp.Or(c.MaxItemBytes, 100<<20)
	c.Workers = cmp.Or(c.Workers, 4)
	if usual := esretry.Default(); c.Retry == nil {
		c.Retries, c.RetryDelay = max(cmp.Or(c.Retries, usual.Retries), -1), cmp.Or(c.RetryDelay, usual.Delay)
	}
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 2*time.Minute)
	return c
}

func newClient(config Config) *Client {
	return &Client{
		config: config,
		wire: &wire.Client{
			Transport: wire.Watch(config.Transport, wire.Patience{Start: config.RequestTimeout, Silence: min(config.RequestTimeout, wire.DefaultSilence)}),
			Retry:     retry.From(config.Retry, config.Retries, config.RetryDelay, 0),
		},
		telemetry: newTelemetry(),
		seed:      maphash.MakeSeed(),
	}
}

func (c Config) fault() string {
	switch fault := retry.Fault(c.Retry, c.Retries, c.RetryDelay); {
	case fault != "":
		return fault
	case c.Transport == nil:
		return "Transport is required"
	case c.BatchItems < 0:
		return "BatchItems is negative"
	case c.BatchBytes < 0:
		return "BatchBytes is negative"
	case c.MaxItemBytes < 0:
		return "MaxItemBytes is negative"
	case c.Workers < 0 || c.Workers > maxWorkers:
		return fmt.Sprintf("Workers is %d, and must be from 1 to %d", c.Workers, maxWorkers)
	case c.RetryDelay < 0:
		return "RetryDelay is negative"
	case c.RequestTimeout < 0:
		return "RequestTimeout is negative"
	case c.ReadBack > ReadBackNever:
		return "ReadBack is none of its constants"
	}
	return ""
}

// Write sends the items and returns one result for each, in their order. Every failure, the end of
// ctx included, is in the results. Items with the same id are applied in order.
func (c *Client) Write(ctx context.Context, items ...Item) []Result {
	results := make([]Result, len(items))
	size := 0
	for i := range items {
		size += len(items[i].Body)
	}
	batches := 1 + max((len(items)-1)/c.config.BatchItems, size/c.config.BatchBytes)
	if batches > 1 {
		// Ids spread unevenly. Without a spare lane, one would overflow into a second, tiny request.
		batches++
	}
	lanes := make([][]int, min(batches, c.config.Workers))
	for i := range items {
		lane := c.laneOf(items[i].ID, i, len(lanes))
		lanes[lane] = append(lanes[lane], i)
	}
	var group sync.WaitGroup
	for _, positions := range lanes[1:] {
		group.Go(func() { c.writeLane(ctx, items, positions, results) })
	}
	c.writeLane(ctx, items, lanes[0], results)
	group.Wait()
	return results
}

func (c *Client) writeLane(ctx context.Context, items []Item, positions []int, results []Result) {
	b := newBatch()
	defer b.release()
	// Waiting out the same retries for every batch would only delay the news of an outage.
	pauses := c.wire.Retry.BackOff()
	var outage error
	for len(positions) > 0 {
		for _, position := range positions {
			if !b.hasRoom(&c.config, &items[position]) {
				break
			}
			b.add(&items[position], c.Check(items[position]))
		}
		if outage == nil {
			outage = c.deliver(ctx, b, pauses)
		} else {
			c.abandon(ctx, b, outage)
		}
		for i := range b.entries {
			results[positions[i]] = b.entries[i].Result
		}
		positions = positions[len(b.entries):]
		b.reset()
	}
}

// laneOf keeps an id in one lane. It ignores the index, which may have several names.
func (c *Client) laneOf(id string, serial, lanes int) int {
	if id == "" {
		return serial % lanes
	}
	return int(maphash.String(c.seed, id) % uint64(lanes)) //nolint:gosec // Below lanes.
}
