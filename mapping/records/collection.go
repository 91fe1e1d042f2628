package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/esthread/esthread/mapping/geo"
)

// collection reads the FeatureCollection that comes next. Its "crs" may follow its features, so
// unless that has been seen they wait in a spool until the collection ends.
func (r *reading) collection(s *scanner) error {
	var (
		crs     geo.CRS
		waiting spool
		later   *scanner
	)
	defer waiting.close()
	each := func(element frame) error {
		element.inCollection = true
		return r.emit(element, crs)
	}

	s.accept('{')
	for more := true; more; more = s.accept(',') {
		key, err := s.value()
		if err != nil || key.text[0] != '"' || !s.accept(':') {
			return s.stop("a key and a colon")
		}
		switch {
		case string(key.text) != `"features"` || s.skipSpace() == 'n':
			crs, err = r.collectionMember(s, string(key.text), crs)
		case crs != "":
			err = s.elements(each)
		case later != nil:
			err = fmt.Errorf("line %d: %w", s.line, invalid(`the key "features" occurs twice`))
		default:
			later = newScanner(&waiting, s.line, s.offset)
			_, err = s.copyValue(&waiting)
		}
		if err != nil {
			return err
		}
	}
	if !s.accept('}') {
		return cmp.Or(s.failure(), firstBroken(later), s.stop(`"," or "}"`))
	}
	if later == nil {
		return nil
	}
	return later.elements(each)
}

func (r *reading) collectionMember(s *scanner, key string, crs geo.CRS) (geo.CRS, error) {
	value, err := s.value()
	if err == nil && key == `"crs"` {
		crs, err = r.declaredCRS(value.text)
	}
	if err != nil {
		return "", fmt.Errorf("line %d: %w", value.line, err)
	}
	return crs, nil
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

// spool keeps bytes for one later reading: a few in memory, more in a temporary file.
type spool struct {
	memory bytes.Buffer
	file   *os.File
	read   int64
}

func (s *spool) Write(data []byte) (count int, err error) {
	const memoryBytes = 4 << 20
	if s.file == nil && s.memory.Len()+len(data) <= memoryBytes {
		return s.memory.Write(data)
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "esthread-*.json"); err != nil {
			return 0, fmt.Errorf("keep the input in a temporary file: %w", err)
		}
		// Where an open file can be removed, not even a killed process leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	return s.file.Write(data)
}

func (s *spool) Read(into []byte) (int, error) {
	if s.memory.Len() > 0 || s.file == nil {
		return s.memory.Read(into)
	}
	count, err := s.file.ReadAt(into, s.read)
	s.read += int64(count)
	if count > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return count, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
