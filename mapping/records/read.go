package records

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// Record is one document or feature of a file.
type Record struct {
	// Feature is in the file's coordinate system, which its CRS names.
	Feature geo.Feature
	// Change is empty for a whole document. Only with [ReadOptions.Changes] can it be anything else.
	Change Change
	// Line is where the record begins, counted from 1.
	Line int
	// End is the number of bytes, in UTF-8, from the start of the input to the end of the record.
	End int64
	// Ignored names the user's own members beside a feature's properties, beside a hit's "_source", or
	// beside the id in an "_id". Those of a FeatureCollection come once, with a record near them.
	Ignored []string
	// Err says why this record cannot be read. Those after it are still read.
	Err error

	_ [0]func()
}

// Change is an action of a bulk request that holds no whole document.
type Change string

const (
	// Update has the server's request, such as {"doc":{"n":2}}, as the feature's properties.
	Update Change = "update"
	// Delete has only an id, and perhaps a routing.
	Delete Change = "delete"
)

// ErrNotJSON marks input of another format. The error also matches eserr.ErrInvalid.
var ErrNotJSON = errors.New("this is not JSON")

// ReadOptions are the settings of [Read].
type ReadOptions struct {
	// CRS is the system of records that name none. A record that names another ends the reading.
	CRS geo.CRS
	// Projections is [geo.Builtin] when nil. A system that it lacks ends the reading.
	Projections geo.Projections
	// Strict reads the whole input before it gives the first record, and gives only an error if any
	// record cannot be read. It is for a caller that is about to destroy what the input replaces.
	Strict bool
	// Check is a further test of each record when reading is strict. It may be nil.
	Check func(geo.Feature) error
	// IDAttribute is the attribute that the caller takes ids from. With one, an "_id" can be an object,
	// and a name such as "_id.$oid" makes that member the feature's ID.
	IDAttribute string
	// Changes gives a bulk request's updates and deletes as records with a Change. Without it they fail.
	Changes bool
	// Latitude and Longitude name two attributes that make a point, or its northing and easting. A record
	// that has neither gets none.
	Latitude, Longitude string
	// Geometry lists the geometry fields of the index, if they are known. That point goes to the first
	// geo_point among them, and a table's column to the one of its name.
	Geometry []geo.Field

	_ [0]func()
}

// Read gives the records of a file, and tells its format from its content. It can be ranged over
// once. An error is the last pair, and means that the rest of the input cannot be read.
//
// A FeatureCollection that does not begin with a "crs" passes through a temporary file, since one
// may follow the features. So does any input that is read strictly.
func Read(input io.Reader, options ReadOptions) iter.Seq2[Record, error] {
	return stream(func(each func(Record) error) error { return read(input, options, each) })
}

func stream(all func(each func(Record) error) error) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := all(func(record Record) error {
			if !yield(record, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, err)
		}
	}
}

var errStopped = errors.New("the caller has stopped reading")

func read(input io.Reader, options ReadOptions, each func(Record) error) error {
	if err := options.prepare(); err != nil {
		return err
	}
	input = files.Text(input)
	if options.Strict {
		var whole files.Spool
		defer whole.Close()
		if err := (&reading{options: options, each: options.try}).all(io.TeeReader(input, &whole)); err != nil {
			return err
		}
		input = whole.Reader()
	}
	return (&reading{options: options, each: each}).all(input)
}

func (o *ReadOptions) prepare() (err error) {
	if (o.Latitude == "") != (o.Longitude == "") {
		return invalid("a point needs both a latitude and a longitude (--lat and --lon)")
	}
	if o.CRS == "" {
		return nil
	}
	if o.CRS, err = geo.ParseCRS(string(o.CRS)); err != nil {
		return err
	}
	return geo.Feature{CRS: o.CRS}.CheckCoordinates(o.Projections)
}

// try is the test of a record when reading is strict.
func (o *ReadOptions) try(record Record) error {
	err := cmp.Or(record.Err, record.Feature.CheckCoordinates(o.Projections))
	if err == nil && o.Check != nil && record.Change == "" {
		err = o.Check(record.Feature)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", record.Line, err)
	}
	return nil
}

// reading is one pass over an input.
type reading struct {
	options ReadOptions
	each    func(Record) error
	bulk    bulkLines
	// ignored holds a collection's foreign members until a record can name them.
	ignored []string
}

func (r *reading) all(input io.Reader) (err error) {
	s := newScanner(input, 1, 0)
	if err := s.requireJSON(); err != nil {
		return err
	}
	// Among JSON lines, an array is a bad line and not a list of records.
	inLines, begun := false, false
	for first := s.skipSpace(); first != endOfInput; first, begun = s.skipSpace(), true {
		s.beginRecord()
		if first == '[' && !inLines {
			err = s.elements(func(element frame) error { return r.emit(element, "") })
		} else if next, isCollection := s.topLevel(r.bulk.active); isCollection {
			err = r.collection(s, begun)
		} else if next.err == nil || s.failure() == nil {
			inLines = inLines || first == '{'
			err = r.emit(next, "")
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(s.failure(), r.bulk.finish())
}

func (r *reading) emit(next frame, collectionCRS geo.CRS) error {
	record := Record{Line: next.line, End: next.end}
	var members mapping.Object
	if next.err == nil {
		members, next.err = mapping.ParseDocument(next.text)
	}
	if members.Get(files.DumpKey) != nil {
		return invalid("this is a dump, with definitions and counts among its lines: restore it")
	}
	action, waits, err := r.bulk.pair(members, next.line)
	content := content{members: members, idAttribute: r.options.IDAttribute}
	switch err = cmp.Or(next.err, err); {
	case waits:
		return nil
	case err != nil:
	case action != nil:
		record.Change, err = content.fromBulk(action, next.text, &r.options)
	default:
		err = content.decode(next)
	}
	if err == nil {
		declared, err := r.declaredCRS(content.crs)
		if err != nil {
			return fmt.Errorf("line %d: %w", next.line, err)
		}
		content.feature.CRS = cmp.Or(declared, collectionCRS, r.options.CRS)
	}
	if err == nil && record.Change == "" {
		err = r.options.addPoint(&content.feature)
	}
	if record.Err = err; err == nil {
		record.Feature, record.Ignored, r.ignored = content.feature, slices.Concat(r.ignored, content.ignored), nil
	}
	return r.each(record)
}

// declaredCRS reads a "crs" member, which must agree with the caller and be one that can be reprojected.
func (r *reading) declaredCRS(member []byte) (geo.CRS, error) {
	crs, err := parseCRSMember(member)
	if err != nil || crs == "" {
		return "", err
	}
	if r.options.CRS != "" && r.options.CRS != crs {
		return "", invalid("the coordinate system was given as %s, which contradicts the file's crs, %s", r.options.CRS, crs)
	}
	return crs, geo.Feature{CRS: crs}.CheckCoordinates(r.options.Projections)
}
