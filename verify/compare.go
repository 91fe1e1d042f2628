package verify

import (
	"encoding/json"

	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/mapping"
)

// Compare returns the properties of a shape on which a document's source and an item differ. Key
// order, white space and the spelling of a number or of a declared timestamp are no difference. It
// cannot say which side moved: only a channel knows what was last agreed.
func Compare(shape mapping.Shape, source json.RawMessage, item mapping.Item) ([]Difference, error) {
	sides, err := compare.Parse(shape, source, item.Properties)
	if err != nil {
		return nil, err
	}
	var differences []Difference
	for _, property := range sides.Properties {
		if property.Document.Sum != property.Item.Sum {
			differences = append(differences, Difference{Name: property.Name, Index: property.Document.Value, Thread: property.Item.Value})
		}
	}
	return differences, nil
}
