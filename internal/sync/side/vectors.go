package side

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// fewestDimensions is the length from which the server maps a list of numbers as a vector by itself.
const fewestDimensions = 128

// MayRound reports whether an index behind the name rebuilds values from what it has indexed: its
// vectors or, with synthetic source, all of them.
func (x *Index) MayRound() bool {
	return x.anyIndex(func(index *catalog.Index) bool { return index.VectorsExcluded || index.SourceSynthetic })
}

// Rounds reports whether that can affect a source. What a pipeline does cannot be told from it.
func (x *Index) Rounds(source json.RawMessage) bool {
	return source != nil && !x.Piped() && x.anyIndex(func(index *catalog.Index) bool {
		if !index.VectorsExcluded {
			return index.SourceSynthetic
		}
		return index.SourceSynthetic || index.HasVectors || bytes.Count(source, []byte{','}) >= fewestDimensions-1
	})
}

var decimal = regexp.MustCompile(`-?\d+\.\d+([eE][-+]?\d+)?`)

// roundedAsIn is the write's source, with each field that another source has in 32 bits taken from that.
// It serves where the other may be someone else's write.
func (s *sending) roundedAsIn(other json.RawMessage) json.RawMessage {
	if !s.index.Rounds(s.Source) {
		return s.Source
	}
	ours, _ := mapping.ParseObject(s.Source)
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
func (c *Cluster) readBackRounded(ctx context.Context, all []*sending) error {
	rounded := lists.Keep(all, func(s *sending) bool { return s.Fate == Applied && s.index.Rounds(s.Source) })
	found, err := c.Find(ctx, lists.Map(rounded, func(s *sending) Query { return s.query(s.Document.Place) }), WithSource)
	for i, now := range found {
		switch s := rounded[i]; {
		case now.Is(s.Document.Place, s.Document.Token):
			s.Document.Source = now.Documents[0].Source
		case len(now.Documents) == 1:
			s.Document.Source = s.roundedAsIn(now.Documents[0].Source)
		}
	}
	return err
}

func (x *Index) leavesOutVectors(concrete string) bool {
	return x.anyIndex(func(index *catalog.Index) bool { return index.Name == concrete && index.VectorsExcluded })
}
