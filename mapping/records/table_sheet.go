package records

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
)

// survey shows each column its values, and keeps the text for a second reading.
func (s *Sheet) survey(input io.Reader) (err error) {
	options := &s.table.options
	if s.layout, input, err = findLayout(s.name, input, options); err != nil {
		return err
	}
	if err := s.nameColumns(); err != nil {
		return err
	}
	width := max(s.layout.header.extent(), len(options.Columns))
	err = s.layout.rows(io.TeeReader(input, &s.text), func(r row) error {
		if err := checkText(r); err != nil || s.faultOf(r) != nil {
			return err
		}
		if len(r.cells) < width {
			s.firstShort, s.short = cmp.Or(s.firstShort, r.line), s.short+1
		}
		for i, c := range s.columns[:min(len(s.columns), len(r.cells))] {
			if cell, present := s.cell(r, i); present {
				c.see(sighting{s, r.line, cell}, options)
			}
		}
		return nil
	})
	for _, c := range s.columns {
		s.marks |= c.proves(s)
	}
	return err
}

func checkText(r row) error {
	if slices.ContainsFunc(r.cells, func(cell string) bool { return !utf8.ValidString(cell) }) {
		return invalid("line %d is not UTF-8: save the file as UTF-8, or give its Encoding (--encoding), such as windows-1252", r.line)
	}
	return nil
}

func (s *Sheet) faultOf(r row) error {
	if r.err == nil && len(r.cells) > len(s.columns) && r.extent() > len(s.columns) {
		return invalid("the row has %d cells, and the header %d; a cell that holds the delimiter needs quotes around it", r.extent(), len(s.columns))
	}
	return r.err
}

// cell gives a row's text for a column, and whether that is a value.
func (s *Sheet) cell(r row, column int) (string, bool) {
	cell := r.cells[column]
	if s.layout.padded {
		cell = strings.TrimSpace(cell)
	}
	return cell, !isBlank(cell) && !slices.Contains(s.table.options.Missing, strings.TrimSpace(cell))
}

// nameColumns finds each in the table, which makes those of several files one.
func (s *Sheet) nameColumns() error {
	options, header := &s.table.options, s.layout.header
	names := header.cells
	if len(options.Columns) > 0 {
		names = options.Columns
	} else if err := checkText(header); err != nil {
		return err
	}
	if len(names) > mostColumns {
		return fmt.Errorf("the header is %w: the limit is %d columns", eserr.ErrTooLarge, mostColumns)
	}
	known, taken := map[string]*column{}, map[string]int{}
	for _, c := range s.table.columns {
		known[c.name] = c
	}
	for i, cell := range names {
		name := cmp.Or(unguarded(columnName(cell), options.Raw), fmt.Sprintf("column_%d", i+1))
		if earlier := taken[name]; earlier > 0 {
			return invalid("columns %d and %d are both named %q: rename one, or name them all with Columns (--columns) "+
				"beside HeaderLine (--header-line)", earlier, i+1, name)
		}
		if taken[name] = i + 1; known[name] == nil {
			known[name] = s.table.newColumn(name)
			known[name].unnamed = isBlank(cell)
		}
		s.columns = append(s.columns, known[name])
	}
	wanted := []string{options.Latitude, options.Longitude}
	if !options.Flat && !strings.HasPrefix(options.IDAttribute, "_id") {
		wanted = append(wanted, options.IDAttribute)
	}
	for _, name := range wanted {
		if name != "" && len(names) > 0 && taken[name] == 0 {
			return invalid("there is no column %q, only %.400q", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (s *Sheet) read(each func(Record) error) error {
	size := 0
	return s.layout.rows(s.text.Reader(), func(r row) error {
		record := Record{Line: r.line, End: r.end, Err: s.faultOf(r)}
		if record.Err == nil {
			record.Feature, record.Err = s.feature(r, size)
			size = len(record.Feature.Properties)
		}
		return each(record)
	})
}

func (s *Sheet) feature(r row, likelySize int) (feature geo.Feature, err error) {
	options := &s.table.options
	feature.CRS = options.CRS
	document := append(make([]byte, 0, likelySize+likelySize/4+2), '{')
	for i, c := range s.columns[:min(len(s.columns), len(r.cells))] {
		cell, present := s.cell(r, i)
		switch {
		case !present:
		case c.name == "_id":
			feature.ID = unguarded(cell, options.Raw)
		case c.name == "_routing":
			feature.Routing = unguarded(cell, options.Raw)
		case c.name == "_index":
			feature.Index = cell
		case c.kind == geometryKind:
			err = c.addPart(&feature, cell)
		default:
			if len(document) > 1 {
				document = append(document, ',')
			}
			document = append(document, c.key...)
			document, err = c.appendValue(document, sighting{s, r.line, cell}, options)
		}
		if err != nil {
			return geo.Feature{}, fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	document = append(document, '}')
	feature.Properties = document
	return feature, options.addPoint(&feature)
}
