package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/esthread/esthread/internal/catalog"
	"github.com/esthread/esthread/internal/engine/state"
)

// fewestDimensions is the length from which the server maps a list of numbers as a vector by itself.
const fewestDimensions = 128

// HidesVectors reports whether an index behind the name can leave vectors out of _source.
func (x *Index) HidesVectors() bool {
	return slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool { return index.VectorsExcluded })
}

// Rounds reports whether the server may keep only an approximation of a source's vectors. An index
// that leaves them out of _source rebuilds them from what it has indexed.
func (x *Index) Rounds(source json.RawMessage) bool {
	return source != nil && !x.Rewrites() && slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool {
		return index.VectorsExcluded && (index.HasVectors || bytes.Count(source, []byte{','}) >= fewestDimensions-1)
	})
}

// readBackVectors gives each applied write that may have been rounded the source that the server made of it.
func (c *Cluster) readBackVectors(ctx context.Context, writes []Write, written []Written) error {
	var (
		rounded []*Document
		queries []Query
	)
	for i, write := range writes {
		if written[i].Fate == Applied && write.Index.Rounds(write.Source) {
			rounded = append(rounded, &written[i].Document)
			queries = append(queries, Query{Index: write.Index, ID: write.ID, Hints: []state.Place{written[i].Document.Place}})
		}
	}
	found, err := c.Find(ctx, queries, WithSource)
	for i, now := range found {
		if len(now.Documents) == 1 && now.Documents[0].Place == rounded[i].Place && now.Documents[0].Token == rounded[i].Token {
			rounded[i].Source = now.Documents[0].Source
		}
	}
	return err
}

func (x *Index) leavesOutVectors(concrete string) bool {
	return slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool { return index.Name == concrete && index.VectorsExcluded })
}
