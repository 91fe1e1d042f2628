package side

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// An index that a copy has swapped in says so in its mapping's _meta. A channel then takes it for the old one
// with every write of that, and not for a replacement whose differences cannot be trusted.

// SuccessionKey is the member of _meta.
const SuccessionKey = "esthread_succession"

type succession struct {
	// Heir is the index's own generation, so that the note says nothing where a mapping was copied.
	Heir string `json:"heir"`
	// Of lists the generations that it continues, the latest first.
	Of []string `json:"of"`
}

func continuedBy(generation digest.Sum, meta json.RawMessage) (continued []digest.Sum) {
	members, _ := mapping.ParseObject(meta)
	var note succession
	if json.Unmarshal(members.Get(SuccessionKey), &note) != nil || note.Heir != generation.String() {
		return nil
	}
	for _, text := range note.Of {
		if number, err := strconv.ParseUint(text, 16, 64); err == nil {
			continued = append(continued, digest.Sum(number))
		}
	}
	return continued
}

// Continues reports whether the index has taken over from a generation, with all of its writes.
func (x *Index) Continues(generation digest.Sum) bool {
	return slices.Contains(x.continued, generation)
}

// NoteSuccession says in one concrete index that it continues another or, with nil, that it continues none.
func (c *Cluster) NoteSuccession(ctx context.Context, heir, of *Index) error {
	const mostRemembered = 16
	concrete := heir.target.Indices[0]
	members, _ := mapping.ParseObject(concrete.Meta)
	members = lists.Keep(members, func(member mapping.Member) bool { return member.Name != SuccessionKey })
	if of != nil {
		line := append([]digest.Sum{of.Generation(of.Only())}, of.continued...)
		note, _ := json.Marshal(succession{
			Heir: heir.Generation(concrete.Name).String(),
			Of:   lists.Map(line[:min(len(line), mostRemembered)], digest.Sum.String),
		})
		members = append(members, mapping.Member{Name: SuccessionKey, Value: note})
	}
	return c.ExtendMapping(ctx, concrete.Name, mapping.Object{{Name: "_meta", Value: members.JSON()}}.JSON())
}
