package ledger

import (
	"encoding/binary"
	"errors"

	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/digest"
)

// A record is binary because there is one for each document. Its first byte after the version holds
// these flags.
const (
	flagOwn = 1 << iota
	flagPresent
	flagBase
	flagMarked
	flagDoomed
	flagRests
)

// rewoundKey stores the rewound sides among a base's properties. A release that does not know it sees a
// property that both sides have removed, and so deletes neither side without a conflict.
const rewoundKey digest.Sum = 0

func encodeRecord(r Record) []byte {
	size := 160
	if r.Base != nil {
		size += 16 * len(r.Base.Properties)
	}
	hasRests := r.Base != nil && (r.Base.DocumentRest != 0 || r.Base.ItemRest != 0)
	var flags byte
	for bit, set := range [...]bool{r.Own, r.Present, r.Base != nil, r.Marked, r.Doomed, hasRests} {
		if set {
			flags |= 1 << bit
		}
	}
	data := append(make([]byte, 0, size), formatVersion, flags, byte(r.Role), byte(r.Standing))
	for _, text := range r.texts() {
		data = appendText(data, *text)
	}
	data = appendSum(data, r.Name)
	data = binary.AppendVarint(binary.AppendVarint(data, r.DocumentToken.SeqNo), r.DocumentToken.Term)
	data = binary.AppendUvarint(appendPlace(data, r.Place), uint64(len(r.Twins)))
	for _, twin := range r.Twins {
		data = appendPlace(data, twin)
	}
	if r.Base != nil {
		properties := r.Base.Properties
		if r.Base.Rewound != 0 {
			properties = append([]Agreed{{Key: rewoundKey, Value: digest.Sum(r.Base.Rewound)}}, properties...)
		}
		data = binary.AppendUvarint(appendSum(data, r.Base.Declaration), uint64(len(properties)))
		for _, agreed := range properties {
			data = appendSum(appendSum(data, agreed.Key), agreed.Value)
		}
	}
	if hasRests {
		data = appendSum(appendSum(data, r.Base.DocumentRest), r.Base.ItemRest)
	}
	return data
}

// texts lists the record's strings in their stored order.
func (r *Record) texts() [9]*string {
	return [...]*string{
		&r.Locator.Index, &r.Locator.ID, &r.ItemID, &r.Shape, &r.ItemToken, &r.Run,
		&r.Link.Source, &r.Link.Name, &r.Link.Target,
	}
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

func appendSum(data []byte, sum digest.Sum) []byte {
	return binary.BigEndian.AppendUint64(data, uint64(sum))
}

func appendPlace(data []byte, place Place) []byte {
	return appendText(appendSum(appendText(data, place.Index), place.Generation), place.Routing)
}

func decodeRecord(data []byte) (Record, error) {
	in := reader{rest: data, whole: string(data)}
	head := in.take(3)
	flags := head[0]
	r := Record{
		Role: Role(head[1]), Standing: Standing(head[2]),
		Own: flags&flagOwn != 0, Present: flags&flagPresent != 0,
		Marked: flags&flagMarked != 0, Doomed: flags&flagDoomed != 0,
	}
	for _, text := range r.texts() {
		*text = in.text()
	}
	r.Name = in.sum()
	r.DocumentToken = Token{SeqNo: in.integer(), Term: in.integer()}
	r.Place = in.place()
	for range in.count(10) {
		r.Twins = append(r.Twins, in.place())
	}
	if flags&flagBase != 0 {
		r.Base = &Base{Declaration: in.sum()}
		r.Base.Properties = make([]Agreed, in.count(16))
		for i := range r.Base.Properties {
			r.Base.Properties[i] = Agreed{Key: in.sum(), Value: in.sum()}
		}
		if properties := r.Base.Properties; len(properties) > 0 && properties[0].Key == rewoundKey {
			r.Base.Rewound, r.Base.Properties = decide.Sides(properties[0].Value), properties[1:]
		}
		if flags&flagRests != 0 {
			r.Base.DocumentRest, r.Base.ItemRest = in.sum(), in.sum()
		}
	}
	if in.short || len(in.rest) > 0 || flags >= flagRests<<1 || r.Role > Entry || r.Standing > Ignored {
		return Record{}, errors.New("it is not a record")
	}
	return r, nil
}

// reader gives zeros once its data has run short, so that one check at the end is enough.
type reader struct {
	rest []byte
	// whole is the data as one string, which all of its texts share.
	whole string
	short bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.short = nil, true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) integer() int64 {
	value, size := binary.Varint(r.rest)
	r.short = r.short || size <= 0
	r.take(max(size, 0))
	return value
}

// count reads how many elements follow, each of at least the given size.
func (r *reader) count(elementSize int) int {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 || value > uint64(len(r.rest)/elementSize) {
		r.short = true
		return 0
	}
	r.take(size)
	return int(value)
}

func (r *reader) text() string {
	length := r.count(1)
	start := len(r.whole) - len(r.rest)
	r.take(length)
	if r.short {
		return ""
	}
	return r.whole[start : start+length]
}

func (r *reader) sum() digest.Sum { return digest.Sum(binary.BigEndian.Uint64(r.take(8))) }

func (r *reader) place() Place { return Place{Index: r.text(), Generation: r.sum(), Routing: r.text()} }
