package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// content is what one JSON object of a file holds.
type content struct {
	members     mapping.Object
	idAttribute string

	feature geo.Feature
	crs     []byte
	ignored []string
}

var (
	featureMembers  = []string{"type", "id", "geometry", "properties", "bbox", "crs", "_index", "_routing"}
	hitMembers      = []string{"_index", "_id", "_routing", "_type", "_score", "fields", "sort"}
	replyMembers    = []string{"hits", "docs", "responses", "took", "timed_out", "aggregations", "_scroll_id", "pit_id"}
	geometryMembers = []string{"type", "coordinates", "geometries", "bbox", "crs"}
)

func (c *content) decode(next frame) (err error) {
	switch typeName := c.members.Get("type"); {
	case next.inCollection && typeName != nil && !strings.EqualFold(string(typeName), `"Feature"`):
		err = invalid(`a FeatureCollection holds only the type "Feature", not %.40s`, typeName)
	case next.inCollection:
		err = c.fromFeature()
	case c.members.Get("_source") != nil:
		err = c.fromHit()
	case c.members.Get("_index") != nil && len(otherThan(hitMembers, c.members)) == 0:
		err = invalid(`the hit has no "_source", so its document is not known`)
	case isServerReply(c.members):
		err = invalid(`this is a server's whole reply, which can hold only some of the documents; give the hits in it as a list, ` +
			`or put it under "_source" to store it as one document`)
	case isFeature(c.members):
		err = c.fromFeature()
	case isGeometry(c.members, next.text):
		c.feature.Properties = json.RawMessage("{}")
		err = c.fromGeometry(next.text)
	default:
		err = c.fromDocument(next.text)
	}
	return err
}

func otherThan(known []string, members mapping.Object) (others []string) {
	for _, member := range members {
		if !slices.Contains(known, member.Name) {
			others = append(others, member.Name)
		}
	}
	return others
}

// isServerReply is true of the saved reply to a search, a multi-search or a multi-get, also where a filter
// left only its hits.
func isServerReply(members mapping.Object) bool {
	if responses := members.Get("responses"); responses != nil && len(otherThan(replyMembers, members)) == 0 {
		var replies []json.RawMessage
		return json.Unmarshal(responses, &replies) == nil && slices.ContainsFunc(replies, func(reply json.RawMessage) bool {
			inner, _ := mapping.ParseObject(reply)
			return inner.Get("hits") != nil && isServerReply(inner)
		})
	}
	list := members.Get("docs")
	if hits := members.Get("hits"); hits != nil {
		inner, _ := mapping.ParseObject(hits)
		if list = inner.Get("hits"); list != nil && members.Get("_shards") != nil {
			return true
		}
	}
	type hit struct {
		Source json.RawMessage `json:"_source"`
		Index  json.RawMessage `json:"_index"`
	}
	var hits []hit
	return list != nil && len(otherThan(replyMembers, members)) == 0 && json.Unmarshal(list, &hits) == nil &&
		slices.ContainsFunc(hits, func(h hit) bool { return h.Source != nil || h.Index != nil })
}

// isFeature is false of a user's own document that merely has the type "Feature".
func isFeature(members mapping.Object) bool {
	return strings.EqualFold(string(members.Get("type")), `"Feature"`) &&
		(members.Get("geometry") != nil || members.Get("properties") != nil && len(otherThan(featureMembers, members)) == 0)
}

func isGeometry(members mapping.Object, text []byte) bool {
	var g geo.Geometry
	return members.Get("type") != nil && len(otherThan(geometryMembers, members)) == 0 && g.UnmarshalJSON(text) == nil && !g.IsEmpty()
}

// identify takes the id, routing and index from their values, each of which may be absent.
func (c *content) identify(id, routing, index json.RawMessage) (err error) {
	if c.feature.ID, err = c.idFrom(id); err != nil {
		return fmt.Errorf("the id: %w", err)
	}
	if c.feature.Routing, err = jsonscan.IDText(routing); err != nil {
		return fmt.Errorf("the routing: %w", err)
	}
	c.feature.Index, _ = jsonscan.IDText(index) // It is only a hint.
	return nil
}

// fromHit reads a search hit, which is what the read command and elasticdump print.
func (c *content) fromHit() error {
	c.feature.Properties = c.members.Get("_source")
	if jsontext.Value(c.feature.Properties).Kind() != '{' {
		return invalid(`"_source" is not a JSON object`)
	}
	// What the server adds to a hit is no loss.
	c.ignored = slices.DeleteFunc(otherThan(hitMembers, c.members), func(name string) bool { return strings.HasPrefix(name, "_") })
	routing := c.members.Get("_routing")
	if fields, _ := mapping.ParseObject(c.members.Get("fields")); routing == nil {
		routing = fields.Get("_routing") // Where elasticdump has it from older servers.
	}
	return c.identify(c.members.Get("_id"), routing, c.members.Get("_index"))
}

// fromDocument takes out the members that say where a document goes, which no server would store.
func (c *content) fromDocument(text []byte) error {
	id, routing, index := c.members.Get("_id"), c.members.Get("_routing"), c.members.Get("_index")
	c.feature.Properties = text
	if id != nil || routing != nil || index != nil {
		c.feature.Properties = slices.DeleteFunc(slices.Clone(c.members), func(member mapping.Member) bool {
			return member.Name == "_id" || member.Name == "_routing" || member.Name == "_index"
		}).JSON()
	}
	return c.identify(id, routing, index)
}

func (c *content) fromFeature() error {
	c.crs, c.ignored = c.members.Get("crs"), otherThan(featureMembers, c.members)
	switch properties := c.members.Get("properties"); {
	case jsontext.Value(properties).Kind() == '{':
		c.feature.Properties = properties
	case properties == nil || string(properties) == "null" || string(properties) == "[]": // PHP writes {} as [].
		c.feature.Properties = json.RawMessage("{}")
	default:
		return invalid(`the feature's "properties" are not a JSON object`)
	}
	if geometry := c.members.Get("geometry"); geometry != nil {
		if err := c.fromGeometry(geometry); err != nil {
			return fmt.Errorf("the geometry: %w", err)
		}
	}
	if err := c.identify(c.members.Get("id"), c.members.Get("_routing"), c.members.Get("_index")); err != nil {
		return err
	}
	return c.takeIDProperty()
}

// takeIDProperty makes a property "_id", which many exports have and no server would store, the id.
func (c *content) takeIDProperty() error {
	if !bytes.Contains(c.feature.Properties, []byte(`"_id"`)) {
		return nil
	}
	properties, err := mapping.ParseObject(c.feature.Properties)
	if err != nil {
		return err
	}
	id, err := c.idFrom(properties.Get("_id"))
	switch {
	case err != nil:
		return fmt.Errorf(`the property "_id": %w`, err)
	case id != "" && c.feature.ID != "" && id != c.feature.ID:
		return invalid(`the feature has the id %q and the property "_id" %q; rename the property, which no server stores`, c.feature.ID, id)
	}
	c.feature.ID = cmp.Or(id, c.feature.ID)
	c.feature.Properties = slices.DeleteFunc(properties, func(member mapping.Member) bool { return member.Name == "_id" }).JSON()
	return nil
}

// fromGeometry gives one part, or one for each member of a collection whose members all have a "name".
func (c *content) fromGeometry(text []byte) error {
	members, _ := mapping.ParseObject(text) // Null and WKT have none.
	if crs := members.Get("crs"); crs != nil {
		c.crs = crs
	}
	names, values := namedParts(members)
	if names == nil {
		names, values = []string{""}, []json.RawMessage{text}
	}
	for i, value := range values {
		part := geo.Part{Name: names[i]}
		if err := part.Geometry.UnmarshalJSON(value); err != nil {
			return err
		}
		if !part.Geometry.IsEmpty() {
			c.feature.Parts = append(c.feature.Parts, part)
		}
	}
	return nil
}

func namedParts(collection mapping.Object) (names []string, values []json.RawMessage) {
	if json.Unmarshal(collection.Get("geometries"), &values) != nil {
		return nil, nil
	}
	for _, value := range values {
		var name string
		if members, _ := mapping.ParseObject(value); json.Unmarshal(members.Get("name"), &name) != nil || name == "" {
			return nil, nil
		}
		names = append(names, name)
	}
	return names, values
}
