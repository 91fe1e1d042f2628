package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Indices lists the indices that a channel publishes, and says where the copies of a shape go. Empty
// gives a channel that only holds subscriptions.
type Indices []Binding

// Binding ties an index to a shape.
type Binding struct {
	// Index is an index, an alias, a data stream, or a pattern with *. After a leading -, it is a name or
	// pattern that the list's patterns leave out.
	Index string
	// Shape is the shape of its documents. Empty means the name of the index.
	Shape string

	_ struct{}
}

// IsPattern reports whether the binding stands for every index that matches it.
func (b Binding) IsPattern() bool { return strings.Contains(b.Index, "*") || b.IsExclusion() }

// IsExclusion reports whether the binding is a pattern of what the other patterns leave out.
func (b Binding) IsExclusion() bool { return strings.HasPrefix(b.Index, "-") }

// Excludes reports whether the list's patterns leave an index out.
func (x Indices) Excludes(index string) bool {
	return slices.ContainsFunc(x, func(binding Binding) bool { return binding.IsExclusion() && matchesPattern(binding.Index[1:], index) })
}

// ShapeOf returns the shape of an index's documents, and whether the index is listed. Its own name in
// the list goes before any pattern. A pattern matches a name with a leading dot only if it has one.
func (x Indices) ShapeOf(index string) (string, bool) {
	for _, binding := range x {
		if binding.Index == index {
			return cmp.Or(binding.Shape, index), true
		}
	}
	for _, binding := range x {
		hidden := strings.HasPrefix(index, ".") && !strings.HasPrefix(binding.Index, ".")
		if binding.IsPattern() && !hidden && matchesPattern(binding.Index, index) && !x.Excludes(index) {
			return cmp.Or(binding.Shape, index), true
		}
	}
	return "", false
}

func matchesPattern(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// IndexFor returns the index for the copies of a shape, and whether the list gives it: the first that
// is listed by name for the shape, else the shape's name made legal. It fails if that name is listed
// for another shape.
func (x Indices) IndexFor(shape string) (index string, listed bool, err error) {
	for _, binding := range x {
		if !binding.IsPattern() && cmp.Or(binding.Shape, binding.Index) == shape {
			return binding.Index, true, nil
		}
	}
	index = LegalIndexName(shape)
	for _, binding := range x {
		if binding.Index == index {
			return "", false, shapeClash(index, cmp.Or(binding.Shape, index), shape)
		}
	}
	return index, false, nil
}

func shapeClash(index, first, second string) error {
	return invalid(fmt.Errorf("shapes %q and %q clash: both would use the index %q; give each its own index in indices", first, second, index))
}

// Validate reports a name that no index can have, and an index that is listed for two shapes.
func (x Indices) Validate() error {
	shapes := map[string]string{}
	hasPattern := slices.ContainsFunc(x, func(binding Binding) bool { return binding.IsPattern() && !binding.IsExclusion() })
	for _, binding := range x {
		if binding.IsExclusion() && (!hasPattern || binding.Shape != "") {
			return invalid(fmt.Errorf("index %q: a name cannot begin with '-', which only leaves it out of a pattern, and then takes no shape", binding.Index))
		}
		if err := CheckIndexName(strings.ReplaceAll(strings.TrimPrefix(binding.Index, "-"), "*", "x")); err != nil {
			return invalid(fmt.Errorf("index %q: %w", binding.Index, err))
		}
		if !utf8.ValidString(binding.Shape) {
			return invalid(fmt.Errorf("index %q: its shape's name is not valid UTF-8", binding.Index))
		}
		shape := cmp.Or(binding.Shape, binding.Index)
		if other, listed := shapes[binding.Index]; listed && other != shape {
			return shapeClash(binding.Index, other, shape)
		}
		shapes[binding.Index] = shape
	}
	return nil
}

// CheckIndexName says why a name can be that of no index or alias. Upper case passes: an alias may have it.
func CheckIndexName(name string) error {
	switch at := strings.IndexAny(name, forbiddenInNames); {
	case name == "" || name == "." || name == "..":
		return errors.New("the name is empty, or only dots")
	case at >= 0:
		return fmt.Errorf("a name cannot contain %q", name[at])
	case strings.ContainsAny(name[:1], "_-+"):
		return fmt.Errorf("a name cannot begin with %q", name[0])
	case len(name) > maxIndexNameBytes:
		return fmt.Errorf("a name has at most %d bytes", maxIndexNameBytes)
	case !utf8.ValidString(name):
		return errors.New("the name is not valid UTF-8")
	}
	return nil
}
