package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/control"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/sync/generation"
	"github.com/esthread/esthread/internal/sync/joined"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

const (
	maxNameBytes = 200
	maxBatchSize = 5000
	maxLease     = 30 * time.Second
)

// Config holds a channel's settings. Name, Ledger, and one of Thread, Mirror and Mirrors are required.
type Config struct {
	// Name is permanent, and unique on the cluster: item ids and the ledger's keys contain it.
	Name string
	// Transport reaches the cluster. It may be nil if every operation brings its own.
	Transport esapi.Transport
	// Thread is the host's store as this channel sees it.
	Thread thread.Thread
	// Mirror, instead of Thread, makes the channel one-way: a refresh makes the listed indices equal to it.
	Mirror thread.Reader
	// Mirrors is Mirror for several readers, by the shape of their items. With more than one, reports and
	// options name an item as SHAPE:ID.
	Mirrors map[string]thread.Reader
	// Feed lets runs look only at what has changed, and Linker keeps links in step too. Where either is nil,
	// the Thread or Mirror serves if it has those methods. A wrapper hides them, so with one, give what it wraps.
	Feed   thread.Feed
	Linker thread.Linker
	// Ledger keeps the channel's own state.
	Ledger thread.Ledger

	// Indices lists what to publish, and where copies go. See [mapping.ParseIndices]. Empty
	// publishes no native document.
	Indices mapping.Indices
	// Shapes declares properties, fields and types. Without a declaration, every field passes.
	Shapes mapping.Shapes
	// IndexSettings is the "settings" object of the indices that the channel creates for copies.
	// Empty leaves them to the server.
	IndexSettings json.RawMessage
	// Declared gives the definitions of a mirror's indices, by their listed names. Such a name is an alias,
	// and an index that is missing behind it is made from its declaration. [Channel.Rebuild] applies a new one.
	Declared map[string]Declaration
	// ControlIndex and RelationsIndex are sbe_control_index and sbe_relations_index if empty.
	ControlIndex, RelationsIndex string

	// BatchSize is the most records that are held in memory and written at a time, 5000 at most. Zero
	// means 1000, and up to 5000 while their documents come to less than 3 MiB. A stage's first batches
	// are smaller, and large records make all of them so. With zero, a full run also works on three
	// batches at once, and sorts small documents through a temporary file.
	BatchSize int
	// Retry says how a failed request is tried again. Nil means five times, after a first pause of 250 ms.
	Retry *esretry.Policy
	// Deprecated: Use Retry. Here zero means five retries, and a negative number none.
	Retries int
	// Deprecated: Use Retry.
	RetryDelay time.Duration
	// SilenceLimit is how long the cluster may send nothing before a request is given up and tried
	// again. The wait for a reply to begin doubles with each such try. Zero means 45 seconds.
	SilenceLimit time.Duration
	// Lease is how long a killed run can block the next. Zero means 20 s, and the most is 30 s.
	Lease time.Duration
	// Logger gets warnings as they happen. Nil means [slog.Default].
	Logger *slog.Logger

	_ [0]func()
}

// Declaration is the definition of an index. Each part is a JSON object, as in a request that creates one.
type Declaration struct {
	Settings, Mappings json.RawMessage

	_ [0]func()
}

// resolved is a copy of the settings with every default filled in.
func (c Config) resolved() engine.Config {
	resolved := engine.Config{
		Channel: c.Name, Transport: c.Transport, Reader: c.Mirror, Thread: c.Thread, Ledger: c.Ledger,
		Indices: slices.Clone(c.Indices), Shapes: mapping.Shapes{}, IndexSettings: slices.Clone(c.IndexSettings),
		ControlIndex:   cmp.Or(c.ControlIndex, control.DefaultIndex),
		RelationsIndex: cmp.Or(c.RelationsIndex, relations.DefaultIndex),
		BatchSize:      cmp.Or(c.BatchSize, 1000),
		LargestBatch:   cmp.Or(c.BatchSize, maxBatchSize),
		SideBySide:     c.BatchSize == 0,
		Silence:        c.SilenceLimit,
		Retry:          retry.From(c.Retry, c.Retries, c.RetryDelay, 250*time.Millisecond),
		Lease:          cmp.Or(c.Lease, 20*time.Second),
		Logger:         cmp.Or(c.Logger, slog.Default()).With("channel", c.Name),
	}
	for name, shape := range c.Shapes {
		shape.Properties = maps.Clone(shape.Properties)
		resolved.Shapes[name] = shape
	}
	if len(c.Mirrors) > 0 {
		resolved.Reader, resolved.Joined = joined.Reader(c.Mirrors), len(c.Mirrors) > 1
	}
	resolved.Declared = map[string]plan.Declaration{}
	for name, declared := range c.Declared {
		resolved.Declared[name] = plan.Declaration{Settings: slices.Clone(declared.Settings), Mappings: slices.Clone(declared.Mappings)}
	}
	if c.Thread != nil {
		resolved.Reader = c.Thread
		resolved.Linker, _ = c.Thread.(thread.Linker)
	}
	resolved.Feed, _ = resolved.Reader.(thread.Feed)
	if c.Feed != nil {
		resolved.Feed = c.Feed
	}
	if c.Linker != nil {
		resolved.Linker = c.Linker
	}
	return resolved
}

func (c Config) check() error {
	switch {
	case c.Name == "":
		return errors.New("a channel needs a name")
	case len(c.Name) > maxNameBytes || !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unicode.IsControl) || c.Name != strings.TrimSpace(c.Name):
		return fmt.Errorf("a channel's name is text of at most %d bytes, with no control character and no space at either end", maxNameBytes)
	case (c.Thread == nil) == (c.Mirror == nil && len(c.Mirrors) == 0) || c.Mirror != nil && len(c.Mirrors) > 0:
		return errors.New("a channel needs either a Thread or a Mirror")
	case c.Linker != nil && c.Thread == nil:
		return errors.New("a mirror has no links, and so takes no Linker")
	case c.Feed != nil && len(c.Mirrors) > 0:
		return errors.New("each of several Mirrors has to be its own Feed")
	case c.Ledger == nil:
		return errors.New("a channel needs a Ledger")
	case c.Thread == nil && (len(c.Indices) == 0 || slices.ContainsFunc(c.Indices, mapping.Binding.IsPattern)):
		return errors.New("a mirror needs its indices listed by name, without *, because it deletes what the thread lacks")
	}
	if _, err := mapping.ParseObject(c.IndexSettings); err != nil {
		return fmt.Errorf("IndexSettings is %w", err)
	}
	return cmp.Or(c.checkPace(), c.Indices.Validate(), c.Shapes.Validate(), c.checkMirrors(), c.checkDeclared(), checkIndexNames(c.resolved()))
}

func (c Config) checkPace() error {
	switch fault := retry.Fault(c.Retry, c.Retries, c.RetryDelay); {
	case fault != "":
		return errors.New(fault)
	case c.BatchSize < 0 || c.BatchSize > maxBatchSize:
		return fmt.Errorf("BatchSize is %d, and must be from 1 to %d", c.BatchSize, maxBatchSize)
	case c.SilenceLimit < 0:
		return errors.New("SilenceLimit is negative")
	case c.RetryDelay < 0:
		return errors.New("RetryDelay is negative")
	case c.Lease < 0 || c.Lease > maxLease:
		return fmt.Errorf("the lease is %v, and must be positive and at most %v", c.Lease, maxLease)
	}
	return nil
}

func (c Config) checkMirrors() error {
	if only, knowsItsShape := c.resolved().Reader.(interface{ Shape() string }); knowsItsShape && c.Thread == nil {
		listed := func(binding mapping.Binding) bool { return cmp.Or(binding.Shape, binding.Index) == only.Shape() }
		if !slices.ContainsFunc(c.Indices, listed) {
			return fmt.Errorf("the mirror's items have the shape %q, and no index is listed with it", only.Shape())
		}
	}
	for shape, reader := range c.Mirrors {
		if reader == nil || strings.Contains(shape, ":") {
			return fmt.Errorf("the mirror of the shape %q needs a reader, and a shape with no colon", shape)
		}
	}
	for _, binding := range c.Indices {
		if shape := cmp.Or(binding.Shape, binding.Index); len(c.Mirrors) > 0 && c.Mirrors[shape] == nil {
			return fmt.Errorf("index %q is listed with the shape %q, which has no reader", binding.Index, shape)
		}
	}
	return nil
}

func (c Config) checkDeclared() error {
	for name, declared := range c.Declared {
		if _, listed := c.Indices.ShapeOf(name); !listed || c.Thread != nil {
			return fmt.Errorf("index %q is declared, so it has to be a listed index of a mirror", name)
		}
		declaration := plan.Declaration{Settings: declared.Settings, Mappings: declared.Mappings}
		if err := cmp.Or(mapping.CheckIndexName(generation.Name(name, 1)), declaration.Check()); err != nil {
			return fmt.Errorf("the declaration of %q: %w", name, err)
		}
	}
	return nil
}

// checkIndexNames refuses two uses of one index, as far as the settings show them.
func checkIndexNames(c engine.Config) error {
	if c.ControlIndex == c.RelationsIndex {
		return fmt.Errorf("the control index and the relations index are both %q", c.ControlIndex)
	}
	for _, own := range []string{c.ControlIndex, c.RelationsIndex} {
		if err := mapping.CheckIndexName(own); err != nil {
			return fmt.Errorf("index %q: %w", own, err)
		}
		if slices.ContainsFunc(c.Indices, func(binding mapping.Binding) bool { return binding.Index == own }) {
			return fmt.Errorf("index %q is the channel's own, and cannot be listed in indices", own)
		}
	}
	users := map[string]string{}
	for _, shape := range slices.Sorted(maps.Keys(c.Shapes)) {
		index, _, err := c.Indices.IndexFor(shape)
		if err != nil {
			return err
		}
		if other, taken := users[index]; taken {
			return plan.ShapeClash(index, other, shape)
		}
		users[index] = shape
	}
	return nil
}
