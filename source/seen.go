package source

import (
	"encoding/json"
	"errors"
	"math/bits"
)

// A server fetches documents much faster in the order in which they are stored, but a place in that
// order dies with its context. A read that hands out no cursors takes that order all the same, and notes
// the sequence numbers that it has delivered. If the context is lost, it goes through the shard again by
// sequence number and passes over those.

// longestHistory bounds the notes to 4 MiB. A shard that has had more writes is read by sequence number.
const longestHistory = 1 << 25

// askLastSeqNo goes with the first page, to learn whether the notes will fit.
const askLastSeqNo = `{"last_seq_no":{"max":{"field":"_seq_no"}}}`

var errLongHistory = errors.New("the shard has had too many writes to be read in storage order")

func historyFits(aggregations json.RawMessage) bool {
	var answer struct {
		Last struct {
			Value float64 `json:"value"`
		} `json:"last_seq_no"`
	}
	return json.Unmarshal(aggregations, &answer) == nil && answer.Last.Value < longestHistory
}

// seen is a set of sequence numbers. The zero value is empty.
type seen struct {
	words []uint64
	// count is how many it holds, and end is above them all.
	count, end int64
}

// add reports false for a number that is there already, or that cannot be.
func (s *seen) add(seqNo int64) bool {
	if seqNo < 0 || seqNo >= longestHistory || s.has(seqNo) {
		return false
	}
	if missing := int(seqNo/64) + 1 - len(s.words); missing > 0 {
		s.words = append(s.words, make([]uint64, missing)...)
	}
	s.words[seqNo/64] |= 1 << (seqNo % 64)
	s.count, s.end = s.count+1, max(s.end, seqNo+1)
	return true
}

func (s *seen) has(seqNo int64) bool {
	return seqNo >= 0 && seqNo < s.end && s.words[seqNo/64]&(1<<(seqNo%64)) != 0
}

// firstMissing is the lowest number that is not in the set.
func (s *seen) firstMissing() int64 {
	for i, word := range s.words {
		if ones := bits.TrailingZeros64(^word); ones < 64 {
			return int64(64*i + ones)
		}
	}
	return s.end
}
