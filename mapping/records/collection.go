package records

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/mapping/geo"
)

// collectionMembers are those that a FeatureCollection commonly has, and that are no loss.
var collectionMembers = []string{"type", "features", "crs", "bbox", "name"}

// collection is the reading of one FeatureCollection. Its "crs" may follow its features, so unless
// that has been seen they wait in a spool until the collection ends.
type collection struct {
	*reading
	outline
	crs     geo.CRS
	waiting files.Spool
	later   *scanner
	// last is held back, to carry the names of the members that follow it.
	last *frame
	// unpacked says that a feature has been given.
	unpacked bool
}

// collection reads the FeatureCollection that comes next. One that proves to be a document fails as a record.
func (r *reading) collection(s *scanner, followsRecords bool) error {
	c := collection{reading: r}
	defer c.waiting.Close()
	line, earlier := s.line, len(r.ignored)
	err := c.members(s)
	objection := c.objection()
	if c.last != nil && (objection == "" || c.unpacked) {
		err = cmp.Or(c.feature(*c.last), err)
	}
	if err == nil && objection == "" && c.later != nil {
		err = c.later.elements(c.feature)
	}
	if objection == "" && followsRecords && !c.unpacked && len(r.ignored) > earlier {
		objection = "members of its own and no feature" // No record may follow to carry their names.
	}
	if err != nil || objection == "" {
		return err
	}
	fate := "so it was not read"
	if r.ignored = r.ignored[:min(earlier, len(r.ignored))]; c.unpacked {
		fate = "and only its features were read, each as a record"
	}
	return r.emit(frame{line: line, end: s.offset, err: invalid(
		`this looks like a FeatureCollection but has %s, %s; put it under "_source" to store it as one document`, objection, fate)}, "")
}

func (c *collection) feature(element frame) error {
	element.inCollection, c.unpacked = true, true
	return c.emit(element, c.crs)
}

func (c *collection) members(s *scanner) error {
	s.accept('{')
	for more, listed := true, false; more; more = s.accept(',') {
		key, err := s.value()
		if err != nil || key.text[0] != '"' || !s.accept(':') {
			return s.stop("a key and a colon")
		}
		switch c.noteKey(key.text); {
		case string(key.text) != `"features"` || s.skipSpace() == 'n':
			err = c.member(s, key.text)
		case listed:
			err = fmt.Errorf("line %d: %w", s.line, invalid(`the key "features" occurs twice`))
		default:
			listed, err = true, c.list(s)
		}
		if err != nil {
			return err
		}
	}
	if !s.accept('}') {
		return cmp.Or(s.failure(), firstBroken(c.later), s.stop(`"," or "}"`))
	}
	return nil
}

func (c *collection) list(s *scanner) error {
	if c.crs == "" || c.objection() != "" {
		line, offset := s.line, s.offset
		_, err := s.copyValue(&c.waiting, true)
		c.later = newScanner(c.waiting.Reader(), line, offset)
		return err
	}
	return s.elements(func(element frame) error {
		if s.skipSpace() == ',' {
			return c.feature(element)
		}
		c.last = &element
		return nil
	})
}

func (c *collection) member(s *scanner, key []byte) error {
	value, err := s.value()
	var name string
	switch _ = json.Unmarshal(key, &name); { // The scanner has checked the key.
	case err != nil:
	case name == "type":
		c.noteType(value.text)
	case name == "crs":
		var declared geo.CRS
		if declared, err = c.declaredCRS(value.text); err == nil && c.last == nil {
			c.crs = declared
		}
	case !slices.Contains(collectionMembers, name) && c.mark == "":
		c.ignored = append(c.ignored, name)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", value.line, err)
	}
	return nil
}

// firstBroken finds the feature that left a collection's brackets unmatched.
func firstBroken(features *scanner) error {
	if features == nil {
		return nil
	}
	return features.elements(func(element frame) error {
		if element.err != nil {
			return fmt.Errorf("line %d: %w", element.line, element.err)
		}
		return nil
	})
}

// parseCRSMember reads the "crs" of GeoJSON before RFC 7946. Null gives no system.
func parseCRSMember(text []byte) (geo.CRS, error) {
	if text == nil || string(text) == "null" {
		return "", nil
	}
	var name string
	if json.Unmarshal(text, &name) == nil {
		return geo.ParseCRS(name)
	}
	var crs struct {
		Properties struct {
			Name string      `json:"name"`
			URN  string      `json:"urn"`
			Href string      `json:"href"`
			Code json.Number `json:"code"`
		} `json:"properties"`
	}
	err := json.Unmarshal(text, &crs)
	name = cmp.Or(crs.Properties.Name, crs.Properties.URN, crs.Properties.Href, crs.Properties.Code.String())
	if err != nil || name == "" {
		return "", invalid(`the "crs" names no coordinate system; it should be like {"type":"name","properties":{"name":"EPSG:27700"}}`)
	}
	return geo.ParseCRS(name)
}
