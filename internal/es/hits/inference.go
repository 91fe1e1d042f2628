package hits

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/esthread/esthread/mapping"
)

const inferenceFields = "_inference_fields"

// WithoutInference takes from a source what the server computed for its semantic_text fields. That
// comes with the vectors in some replies and not in others, and is no part of the document. A source
// filter could leave it out too, but would round the document's numbers.
func WithoutInference(source json.RawMessage) json.RawMessage {
	if !bytes.Contains(source, []byte(inferenceFields)) {
		return source
	}
	members, err := mapping.ParseObject(source)
	if err != nil || members.Get(inferenceFields) == nil {
		return source
	}
	return slices.DeleteFunc(members, func(member mapping.Member) bool { return member.Name == inferenceFields }).JSON()
}
