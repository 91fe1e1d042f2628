package records

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/mapping"
)

// idFrom reads an id. One that is an object, as MongoDB exports it, needs the id attribute to name
// its member or another attribute. Its other members are stored nowhere.
func (c *content) idFrom(value json.RawMessage) (string, error) {
	if jsontext.Value(value).Kind() != '{' {
		return jsonscan.IDText(value)
	}
	members, err := mapping.Flatten(mapping.Object{{Name: "_id", Value: value}}.JSON(), mapping.FlattenOptions{})
	if err != nil {
		return "", err
	}
	if c.idAttribute == "" || c.idAttribute == "_id" {
		return "", invalid("%.60s is neither text nor a number; name an id attribute, such as %q", value, members[0].Name)
	}
	chosen := members.Get(c.idAttribute)
	if chosen == nil && strings.HasPrefix(c.idAttribute, "_id.") {
		return "", invalid("%.60s has no %q", value, c.idAttribute)
	}
	c.ignored = append(c.ignored, otherThan([]string{c.idAttribute}, members)...)
	return jsonscan.IDText(chosen)
}
