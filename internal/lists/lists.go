// Package lists has the few operations on slices that the standard library lacks. None changes its input.
package lists

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Keep returns the elements that pass a test.
func Keep[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for i, element := range all {
		if !keep(element) {
			continue
		}
		if kept == nil {
			kept = make([]T, 0, len(all)-i) // Mostly all pass or none, and growing would copy them over and over.
		}
		kept = append(kept, element)
	}
	return kept
}

// Map returns what a function makes of each element.
func Map[T, U any](all []T, convert func(T) U) []U {
	converted := make([]U, len(all))
	for i, element := range all {
		converted[i] = convert(element)
	}
	return converted
}

// Set returns a map that is true for each element.
func Set[T comparable](all []T) map[T]bool {
	set := make(map[T]bool, len(all))
	for _, element := range all {
		set[element] = true
	}
	return set
}

// Distinct leaves out repeats, and keeps the order.
func Distinct[T comparable](all []T) []T {
	first, _ := FirstOfEach(all, func(element T) (T, bool) { return element, true })
	return first
}

// SortedDistinct leaves out repeats, and sorts.
func SortedDistinct[T cmp.Ordered](all []T) []T {
	sorted := slices.Clone(all)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// SortedKeys returns a map's keys in order.
func SortedKeys[K cmp.Ordered, V any](all map[K]V) []K { return slices.Sorted(maps.Keys(all)) }

// FirstOfEach separates the elements that repeat an earlier one's key. One without a key repeats none.
func FirstOfEach[T any, K comparable](all []T, keyOf func(T) (K, bool)) (first, repeats []T) {
	first = make([]T, 0, len(all))
	seen := make(map[K]bool, len(all))
	for _, element := range all {
		key, hasKey := keyOf(element)
		if hasKey && seen[key] {
			repeats = append(repeats, element)
			continue
		}
		if hasKey {
			seen[key] = true
		}
		first = append(first, element)
	}
	return first, repeats
}

// Chunks gathers a stream into slices, and asks for the size of each. The last may be shorter, or empty.
func Chunks[T any](all iter.Seq2[T, error], size func() int) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		var chunk []T
		for element, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			chunk = append(chunk, element)
			if len(chunk) < size() {
				continue
			}
			if !yield(chunk, nil) {
				return
			}
			chunk = nil
		}
		yield(chunk, nil)
	}
}

// SumOfValues adds up a map's.
func SumOfValues[K comparable](counts map[K]int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}
