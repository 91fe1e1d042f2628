package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/esthread/esthread/internal/es/catalog"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// fewestDimensions is the length from which the server maps a list of numbers as a vector by itself.
const fewestDimensions = 128

// MayRound reports whether an index behind the name rebuilds values from what it has indexed: its
// vectors or, with synthetic source, all of them.
func (x *Index) MayRound() bool {
	return slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool { return index.VectorsExcluded || index.SourceSynthetic })
}

// Rounds reports whether that can affect a source. What a pipeline does cannot be told from it.
func (x *Index) Rounds(source json.RawMessage) bool {
	return source != nil && !x.piped() && slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool {
		return index.SourceSynthetic || index.VectorsExcluded && (index.HasVectors || bytes.Count(source, []byte{','}) >= fewestDimensions-1)
	})
}

var decimal = regexp.MustCompile(`-?\d+\.\d+([eE][-+]?\d+)?`)

// roundedAsIn is the write's source, with each field that another source has in 32 bits taken from that.
// It serves where the other may be someone else's write.
func (w Write) roundedAsIn(other json.RawMessage) json.RawMessage {
	if !w.Index.Rounds(w.Source) {
		return w.Source
	}
	ours, _ := mapping.ParseObject(w.Source)
	theirs, _ := mapping.ParseObject(other)
	for i, member := range ours {
		rounded := decimal.ReplaceAllFunc(member.Value, func(number []byte) []byte {
			value, _ := strconv.ParseFloat(string(number), 32)
			return strconv.AppendFloat(nil, value, 'g', -1, 32)
		})
		if stored := theirs.Get(member.Name); member.Value[0] != '"' && digest.Equal(rounded, stored) {
			ours[i].Value = stored
		}
	}
	return ours.JSON()
}

// readBackRounded gives each applied write that may have been rounded the source that the server made of it.
func (c *Cluster) readBackRounded(ctx context.Context, writes []Write, written []Written) error {
	var (
		positions []int
		queries   []Query
	)
	for i, write := range writes {
		if written[i].Fate == Applied && write.Index.Rounds(write.Source) {
			positions = append(positions, i)
			queries = append(queries, Query{Index: write.Index, ID: write.ID, Hints: []state.Place{written[i].Document.Place}})
		}
	}
	found, err := c.Find(ctx, queries, WithSource)
	for n, now := range found {
		switch document := &written[positions[n]].Document; {
		case len(now.Documents) != 1:
		case now.Is(document.Place, document.Token):
			document.Source = now.Documents[0].Source
		default:
			document.Source = writes[positions[n]].roundedAsIn(now.Documents[0].Source)
		}
	}
	return err
}

func (x *Index) leavesOutVectors(concrete string) bool {
	return slices.ContainsFunc(x.target.Indices, func(index catalog.Index) bool { return index.Name == concrete && index.VectorsExcluded })
}
