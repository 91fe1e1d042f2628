package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Shape is a shape with the digests that tie a base to it.
type Shape struct {
	mapping.Shape
	Name string
	// declaration changes when a property enters or leaves the shape, or is compared in another way.
	declaration digest.Sum
	keys        map[string]digest.Sum
}

// mostCached bounds the caches whose keys come from the data.
const mostCached = 10_000

func (r *Rules) shapeNamed(name string) *Shape {
	if known := r.shapes[name]; known != nil {
		return known
	}
	if len(r.shapes) == mostCached {
		clear(r.shapes)
	}
	s := &Shape{Shape: r.config.Shapes[name], Name: name, keys: map[string]digest.Sum{}}
	if len(s.Properties) > 0 {
		text, _ := json.Marshal(s.Shape)
		s.declaration = digest.Bytes(text)
	}
	r.shapes[name] = s
	return s
}

// key names a property in a base. With another field, or compared in another way, it is another property.
func (s *Shape) key(name string) digest.Sum {
	if key, known := s.keys[name]; known {
		return key
	}
	if len(s.keys) == mostCached {
		clear(s.keys)
	}
	property, _ := s.Property(name)
	s.keys[name] = digest.Bytes(fmt.Appendf(nil, "%d:%s%d:%s%t",
		len(name), name, len(property.Field), property.Field, property.Type == mapping.Timestamp))
	return s.keys[name]
}

func findAgreed(agreed []ledger.Agreed, key digest.Sum) (int, bool) {
	return slices.BinarySearchFunc(agreed, key, func(a ledger.Agreed, key digest.Sum) int {
		return cmp.Compare(a.Key, key)
	})
}

// against puts each property beside its base. Those that only the base still has come last.
func (s *Shape) against(base *ledger.Base, properties []compare.Property) []decide.Property {
	unlisted := decide.Absent
	var agreed []ledger.Agreed
	switch {
	case base == nil:
		unlisted = decide.Unknown
	case base.Declaration != s.declaration:
		unlisted, agreed = decide.Entered, base.Properties
	default:
		agreed = base.Properties
	}
	lined, used := make([]decide.Property, len(properties)), make([]bool, len(agreed))
	for i, property := range properties {
		lined[i] = decide.Property{Base: unlisted, Document: property.Document.Sum, Item: property.Item.Sum}
		if len(agreed) == 0 {
			continue
		}
		if at, found := findAgreed(agreed, s.key(property.Name)); found {
			lined[i].Base, used[at] = agreed[at].Value, true
		}
	}
	for at := range agreed {
		// Under another declaration, such a property may merely have left the shape.
		if !used[at] && unlisted == decide.Absent {
			lined = append(lined, decide.Property{Base: agreed[at].Value})
		}
	}
	return lined
}
