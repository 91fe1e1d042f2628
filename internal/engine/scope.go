package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
)

// home is a document that an item should have.
type home struct {
	locator mapping.Locator
	shape   string
	native  bool
}

func (e *Engine) reserved(index string) bool {
	return index == e.ControlIndex || index == e.RelationsIndex
}

// nativeLocator is the document that this channel published an item from, if it did.
func (e *Engine) nativeLocator(itemID string) (mapping.Locator, bool) {
	channel, locator, published := mapping.ParsePublishedID(itemID)
	return locator, published && channel == e.Channel && !e.mirror()
}

// documentID is the _id of an item's documents on this channel.
func (e *Engine) documentID(itemID string) string {
	if locator, native := e.nativeLocator(itemID); native {
		return locator.ID
	}
	return mapping.CopyID(itemID)
}

// homesOf lists an item's documents in the order of its shapes. The problem is why it lacks some.
func (w *worker) homesOf(item mapping.Item) (homes []home, problem error) {
	if locator, native := w.nativeLocator(item.ID); native {
		if shape := w.plan.listedShape(locator.Index); shape != "" {
			homes = []home{{locator: locator, shape: shape, native: true}}
		}
		return homes, nil
	}
	if item.ID == "" || len(item.Shapes) == 0 || slices.Contains(item.Shapes, "") {
		return nil, errors.New("an item needs an id and a shape to get a document")
	}
	for i, shape := range item.Shapes {
		if slices.Contains(item.Shapes[:i], shape) {
			continue
		}
		indices, err := w.indicesFor(shape)
		problem = errors.Join(problem, err)
		for _, index := range indices {
			if at := slices.IndexFunc(homes, func(h home) bool { return h.locator.Index == index }); at >= 0 {
				problem = errors.Join(problem, ShapeClash(index, homes[at].shape, shape))
				continue
			}
			homes = append(homes, home{locator: mapping.Locator{Index: index, ID: mapping.CopyID(item.ID)}, shape: shape})
		}
	}
	return homes, problem
}

// indicesFor gives the one index for the copies of a shape or, in a mirror, all that are listed for it.
func (w *worker) indicesFor(shape string) ([]string, error) {
	if w.mirror() {
		var indices []string
		for _, index := range w.plan.Indices {
			if index.Shape == shape {
				indices = append(indices, index.Name)
			}
		}
		return indices, nil
	}
	index, listed, err := w.Indices.IndexFor(shape)
	switch first := w.copyIndices[index]; {
	case err != nil:
		return nil, err
	case w.reserved(index):
		return nil, fmt.Errorf("the shape %q would use the channel's own index %q; give it another in indices", shape, index)
	case !listed && first != "" && first != shape:
		return nil, ShapeClash(index, first, shape)
	}
	return []string{index}, nil
}

// holdsCopies reports whether the channel has put copies in an index, and its settings still would.
func (w *worker) holdsCopies(index string) bool {
	shape, used := w.copyIndices[index]
	if !used || shape == "" {
		return used
	}
	indices, _ := w.indicesFor(shape)
	return slices.Contains(indices, index)
}

func (w *worker) inScope(index string) bool {
	return w.plan.listedShape(index) != "" || w.holdsCopies(index)
}

func (w *worker) loadCopyIndices(ctx context.Context) error {
	if w.copyIndices != nil {
		return nil
	}
	cells, err := w.store.CopyIndices(ctx)
	if err != nil {
		return err
	}
	w.copyIndices = make(map[string]string, len(cells))
	for _, cell := range cells {
		w.copyIndices[cell.Value.Index] = cell.Value.Shape
	}
	return nil
}

// useForCopies gives an index to a shape, so that later runs look there and no other shape takes it.
func (w *worker) useForCopies(ctx context.Context, index, shape string) error {
	if known, used := w.copyIndices[index]; used && known == shape || w.mirror() {
		return nil
	}
	w.warnOfMovedCopies(ctx, index, shape)
	w.copyIndices[index] = shape
	if w.writer == nil {
		return nil
	}
	cell, err := w.store.CopyIndex(ctx, index)
	if err != nil {
		return err
	}
	tx := w.store.Begin()
	cell.Set(tx, state.CopyIndex{Index: index, Shape: shape})
	return tx.Commit(ctx)
}

// create makes a missing index, or in a dry run notes that it would.
func (w *worker) create(ctx context.Context, index *cluster.Index, body json.RawMessage) error {
	if !index.Missing() {
		return nil
	}
	if aliases, err := w.store.Aliases(ctx); err != nil {
		return err
	} else if slices.Contains(aliases.Value, index.Name) {
		return fmt.Errorf("%w: %w", eserr.ErrIndexNotFound, aliasGone(index.Name))
	}
	if !slices.Contains(w.result.Created, index.Name) {
		w.result.Created = append(w.result.Created, index.Name)
	}
	if w.writer == nil {
		return nil
	}
	return w.cluster.Create(ctx, index, body)
}

func aliasGone(name string) error {
	return fmt.Errorf("%q does not exist, and is not made because it was an alias: add that again, or create an index of that name", name)
}

func (e *Engine) indexBody(shape mapping.Shape) json.RawMessage {
	body := mapping.Object{{Name: "mappings", Value: shape.IndexMapping()}}
	if len(e.IndexSettings) > 0 {
		body = append(body, mapping.Member{Name: "settings", Value: e.IndexSettings})
	}
	return body.JSON()
}

// ShapeClash is the error for two different shapes that would share an index.
func ShapeClash(index, first, second string) error {
	return mapping.Indices{{Index: index, Shape: first}, {Index: index, Shape: second}}.Validate()
}
