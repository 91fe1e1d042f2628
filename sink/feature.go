package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// FeatureIndex says how features become the documents of one index. Only Name is required.
type FeatureIndex struct {
	Name string
	// Attributes declares the mapping of a new index. The server adds other fields as they come.
	Attributes []mapping.Attribute
	// Body holds a new index's settings and mappings, in place of Attributes.
	Body json.RawMessage
	// Inferred has the mappings of fields by their names, as a table's columns suggest them. The index gets each
	// that its mapping and its templates leave open.
	Inferred mapping.Object
	// CopyMapping gives a new index that has neither the mapping and settings of the index that its
	// first feature came from, if that is on this cluster and holds the same document. Warnings say
	// what is lost or guessed.
	CopyMapping bool
	// Geometry declares geometry fields, which are added if the index lacks them. Their values among a
	// feature's properties are repaired too. With none declared or mapped, a geo_shape is added for
	// each part's name, or as [geo.DefaultField].
	Geometry []geo.Field
	// IDAttribute names the attribute that holds the id. Empty means the feature's ID, or a new one.
	IDAttribute string
	// JSONAttribute names one attribute that holds the whole document, as an object or as its text.
	// Empty means that the attributes are the document.
	JSONAttribute string
	// Unflatten takes the attributes' names as [mapping.Unflatten] does.
	Unflatten bool
	// Replace lets a feature replace the document with its id, which otherwise fails it. One still
	// fails if its id has come to this writer from another index.
	Replace bool
	// OverwriteIndex deletes the index and makes it anew, when the first sound feature arrives. Its
	// mappings, settings and aliases are each kept, unless Attributes or Body gives them.
	OverwriteIndex bool

	_ [0]func()
}

// FeatureWriterConfig holds what a [FeatureWriter] needs beyond its client's settings.
type FeatureWriterConfig struct {
	// Indices lists every index that features may go to.
	Indices []FeatureIndex
	// Projections is [geo.Builtin] when nil.
	Projections geo.Projections
	// OnResult and FlushInterval are as in [WriterConfig].
	OnResult      func(Result)
	FlushInterval time.Duration
	// OnWarning is called from within Add and Close, and must not call them. Nil logs the warnings with
	// the default logger of log/slog.
	OnWarning func(FeatureWarning)

	_ [0]func()
}

// FeatureWarning tells of a choice that was made, or of something that was left out.
type FeatureWarning struct {
	Index string
	// Tag is the item's, or zero for a warning about the index.
	Tag  int64
	Text string

	_ [0]func()
}

// FeatureItem is one feature to write.
type FeatureItem struct {
	// Index is the Name of a [FeatureIndex]. It may be empty if there is only one.
	Index   string
	Feature geo.Feature
	// Action can be Update, with the server's request as the feature's properties, or Delete. Both go by the
	// feature's own id, and reshape nothing. Any other stores the feature as its index says.
	Action Action
	// Tag comes back in the result and in warnings.
	Tag int64

	_ [0]func()
}

// FeatureWriter writes features to one index or several. It touches an index only when a feature for
// it arrives. It is safe for concurrent use.
type FeatureWriter struct {
	writer  *Writer
	targets map[string]*featureTarget
	only    string
	// written holds the concrete indices that have taken a feature.
	written map[string]bool
}

// NewFeatureWriter checks the settings and starts a writer, which must be closed. It sends nothing.
// When ctx ends, the writer stops and fails the features that it holds.
func (c *Client) NewFeatureWriter(ctx context.Context, config FeatureWriterConfig) (*FeatureWriter, error) {
	w := &FeatureWriter{targets: map[string]*featureTarget{}, written: map[string]bool{}}
	switch len(config.Indices) {
	case 0:
		return nil, fmt.Errorf("sink: %w: a feature writer needs an index", eserr.ErrInvalid)
	case 1:
		w.only = config.Indices[0].Name
	}
	for _, index := range config.Indices {
		target, err := newFeatureTarget(c, config, index)
		if err == nil && w.targets[index.Name] != nil {
			err = fmt.Errorf("%w: it is listed twice", eserr.ErrInvalid)
		}
		if err != nil {
			return nil, fmt.Errorf("index %q: %w", index.Name, err)
		}
		w.targets[index.Name] = target
	}
	onResult := func(result Result) {
		if result.Err == nil {
			w.written[result.Index] = true
		}
		if config.OnResult != nil {
			config.OnResult(result)
		}
	}
	var err error
	if w.writer, err = c.NewWriter(ctx, WriterConfig{OnResult: onResult, FlushInterval: config.FlushInterval}); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *FeatureWriter) target(name string) (*featureTarget, error) {
	if target := w.targets[cmp.Or(name, w.only)]; target != nil {
		return target, nil
	}
	return nil, fmt.Errorf("%w: the feature writer was given no index %q", eserr.ErrInvalid, name)
}

// Check reports, without asking the server, whether a feature's attributes, id and coordinates can
// be read. It does not judge the shape of its geometry.
func (w *FeatureWriter) Check(item FeatureItem) error {
	target, err := w.target(item.Index)
	if err != nil {
		return err
	}
	feature, err := target.index.read(item.Feature)
	if err != nil {
		return err
	}
	if err := feature.CheckCoordinates(target.projections); err != nil {
		return err
	}
	feature.Parts = nil
	_, _, err = feature.Document(geo.DocumentOptions{Mend: target.index.Geometry, Projections: target.projections})
	if errors.Is(err, geo.ErrNotDegrees) {
		return err
	}
	return nil
}

// Add accepts a feature, which then gets exactly one result; that of a feature that makes no document
// is a failure. An error means that it was not accepted: its index cannot be prepared, the writer is
// closed, or ctx has ended.
func (w *FeatureWriter) Add(ctx context.Context, item FeatureItem) error {
	target, err := w.target(item.Index)
	if err = cmp.Or(err, ctx.Err(), w.stopped()); err != nil {
		return err
	}
	write, err := target.itemFor(ctx, item)
	if fault, ok := errors.AsType[featureError](err); ok {
		return w.addFailed(ctx, write, fault.error)
	}
	if err != nil {
		return err
	}
	return w.writer.Add(ctx, write)
}

func (w *FeatureWriter) stopped() error {
	w.writer.mu.Lock()
	defer w.writer.mu.Unlock()
	return w.writer.stopped
}

// addFailed has the writer report and count a failure as it does its own.
func (w *FeatureWriter) addFailed(ctx context.Context, item Item, fault error) error {
	lane := w.writer.lanes[w.writer.client.laneOf(item.ID, 0, len(w.writer.lanes))]
	taken, err := w.writer.offer(lane, &item, fault)
	for ; taken != nil; taken, err = w.writer.offer(lane, &item, fault) {
		select {
		case <-taken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// Flush is [Writer.Flush].
func (w *FeatureWriter) Flush(ctx context.Context) error { return w.writer.Flush(ctx) }

// Stats is [Writer.Stats].
func (w *FeatureWriter) Stats() Stats { return w.writer.Stats() }

// Close is [Writer.Close]. It then refreshes the indices, so that a search finds what was written,
// and warns of values that their fields do not serve. If an index was deleted or replaced since it was
// written to, the error matches [eserr.ErrIndexChanged].
func (w *FeatureWriter) Close(ctx context.Context) error {
	err := w.writer.Close(ctx)
	for _, target := range w.targets {
		if w.Stats().Succeeded > 0 && ctx.Err() == nil {
			if gone := target.confirm(ctx, w.written); gone != nil {
				err = errors.Join(gone, err)
			} else {
				target.finish(ctx)
			}
		}
		target.forgetIDs()
	}
	return err
}

// featureError is a fault of one feature, and not of its index.
type featureError struct{ error }

func unfit(item Item, err error) error {
	return featureError{fmt.Errorf("%s: %w", describe(item.Action, item.Index, item.ID), err)}
}

// read gives the feature with its id, and with its document as its properties.
func (index *FeatureIndex) read(feature geo.Feature) (_ geo.Feature, err error) {
	if len(feature.Properties) == 0 {
		feature.Properties = json.RawMessage("{}")
	}
	if index.IDAttribute == "" && index.JSONAttribute == "" && !index.Unflatten {
		return feature, nil
	}
	attributes, err := mapping.ParseDocument(feature.Properties)
	switch {
	case err != nil:
	case index.JSONAttribute != "":
		feature.Properties, err = documentIn(attributes, index.JSONAttribute)
	case index.Unflatten:
		feature.Properties, err = mapping.Unflatten(attributes)
	}
	// A reader takes "_id" out of the document, and gives it, or its member, as the feature's own.
	namesOwnID := strings.HasPrefix(index.IDAttribute+".", "_id.")
	if err == nil && index.IDAttribute != "" && (!namesOwnID || feature.ID == "") {
		feature.ID, err = idIn(attributes, feature.Properties, index.IDAttribute)
	}
	return feature, err
}

func documentIn(attributes mapping.Object, name string) (json.RawMessage, error) {
	document := attributes.Get(name)
	if document == nil {
		return nil, fmt.Errorf("%w: there is no attribute %q to give the document", eserr.ErrInvalid, name)
	}
	var text string
	if json.Unmarshal(document, &text) == nil {
		document = json.RawMessage(text)
	}
	if _, err := mapping.ParseDocument(document); err != nil {
		return nil, fmt.Errorf("attribute %q: %w", name, err)
	}
	return document, nil
}

// idIn looks among the attributes, and then for a flattened name such as "owner.id" in the document.
func idIn(attributes mapping.Object, document json.RawMessage, name string) (string, error) {
	value := attributes.Get(name)
	if value == nil {
		flat, err := mapping.Flatten(document, mapping.FlattenOptions{})
		if err != nil {
			return "", err
		}
		value = flat.Get(name)
	}
	id, err := jsonscan.IDText(value)
	switch {
	case err != nil:
		return "", fmt.Errorf("the id in attribute %q: %w", name, err)
	case id == "":
		return "", fmt.Errorf("%w: the attribute %q, which gives the id, is missing or empty", eserr.ErrInvalid, name)
	}
	return id, nil
}
