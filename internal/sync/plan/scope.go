package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/mapping"
)

// Scope says which documents an item should have, and which indices and items a run covers. It is safe
// for concurrent use.
type Scope struct {
	config *Config
	plan   *Plan
	given  map[string]bool

	mu sync.RWMutex
	// copyShapes gives the shape of each index that was used for copies, or "" where that is not known.
	copyShapes map[string]string
}

// NewScope is given the indices that were used for copies, with their shapes.
func NewScope(config *Config, p *Plan, copyShapes map[string]string) *Scope {
	s := &Scope{config: config, plan: p, given: lists.Set(p.Request.IDs), copyShapes: map[string]string{}}
	maps.Copy(s.copyShapes, copyShapes)
	return s
}

// Home is a document that an item should have.
type Home struct {
	Locator mapping.Locator
	Shape   string
	Native  bool
}

// Wants reports whether the run covers an item.
func (s *Scope) Wants(itemID string) bool { return len(s.given) == 0 || s.given[itemID] }

// Covers reports whether the run covers an index.
func (s *Scope) Covers(index string) bool { return s.Lists(index) || s.HoldsCopies(index) }

// Lists reports whether the channel's settings list an index.
func (s *Scope) Lists(index string) bool { return s.plan.Index(index).Shape != "" }

// NativeLocator is the document that this channel published an item from, if it did.
func (s *Scope) NativeLocator(itemID string) (mapping.Locator, bool) {
	channel, locator, published := mapping.ParsePublishedID(itemID)
	return locator, published && channel == s.config.Channel && !s.config.Mirror()
}

// DocumentID is the _id of an item's documents on this channel.
func (s *Scope) DocumentID(itemID string) string {
	if locator, native := s.NativeLocator(itemID); native {
		return locator.ID
	}
	return s.config.CopyID(itemID)
}

// Homes lists an item's documents in the order of its shapes. The problem is why it lacks some.
func (s *Scope) Homes(item mapping.Item) (homes []Home, problem error) {
	if locator, native := s.NativeLocator(item.ID); native {
		if shape := s.plan.Index(locator.Index).Shape; shape != "" {
			homes = []Home{{Locator: locator, Shape: shape, Native: true}}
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
		indices, err := s.IndicesFor(shape)
		problem = errors.Join(problem, err)
		for _, index := range indices {
			taken := slices.IndexFunc(homes, func(home Home) bool { return home.Locator.Index == index })
			if taken >= 0 {
				problem = errors.Join(problem, ShapeClash(index, homes[taken].Shape, shape))
				continue
			}
			locator := mapping.Locator{Index: index, ID: s.config.CopyID(item.ID)}
			homes = append(homes, Home{Locator: locator, Shape: shape})
		}
	}
	return homes, problem
}

// IndicesFor gives the one index for the copies of a shape or, in a mirror, all that are listed for it.
func (s *Scope) IndicesFor(shape string) ([]string, error) {
	if s.config.Mirror() {
		return s.indicesWhere(func(index Index) bool { return index.Shape == shape }), nil
	}
	index, listed, err := s.config.Indices.IndexFor(shape)
	holder, _ := s.CopyShape(index)
	switch {
	case err != nil:
		return nil, err
	case s.config.Reserved(index):
		return nil, fmt.Errorf("the shape %q would use the channel's own index %q; give it another in indices",
			shape, index)
	case !listed && holder != "" && holder != shape:
		return nil, ShapeClash(index, holder, shape)
	}
	return []string{index}, nil
}

func (s *Scope) indicesWhere(keep func(Index) bool) (names []string) {
	for _, index := range s.plan.Indices {
		if keep(index) {
			names = append(names, index.Name)
		}
	}
	return names
}

// IndicesWithCopies lists the indices in which any item may have a copy.
func (s *Scope) IndicesWithCopies() []string {
	if s.config.Mirror() {
		return s.indicesWhere(func(Index) bool { return true })
	}
	return lists.Keep(lists.SortedKeys(s.CopyShapes()), s.HoldsCopies)
}

// HoldsCopies reports whether the channel has put copies in an index, and its settings still would.
func (s *Scope) HoldsCopies(index string) bool {
	shape, used := s.CopyShape(index)
	if !used || shape == "" {
		return used
	}
	indices, _ := s.IndicesFor(shape)
	return slices.Contains(indices, index)
}

// CopyShape reports whether an index was ever used for copies, and their shape if that is known.
func (s *Scope) CopyShape(index string) (shape string, used bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	shape, used = s.copyShapes[index]
	return shape, used
}

// CopyShapes is [Scope.CopyShape] of every index that was used.
func (s *Scope) CopyShapes() map[string]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.copyShapes)
}

// AddCopyShapes gives indices to shapes.
func (s *Scope) AddCopyShapes(shapes map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.copyShapes, shapes)
}

// ShapeClash is the error for two different shapes that would share an index.
func ShapeClash(index, first, second string) error {
	return mapping.Indices{{Index: index, Shape: first}, {Index: index, Shape: second}}.Validate()
}
