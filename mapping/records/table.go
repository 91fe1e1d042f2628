package records

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/mapping"
)

// DateOrder says how to read a date such as 01/02/2024.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	// DatesAsText keeps every date as the text that it is.
	DatesAsText DateOrder = "text"
)

// TableOptions are the settings of a [Table]. Each that is zero is worked out from the content, and where that
// could be read in two ways, the error names the setting.
type TableOptions struct {
	ReadOptions
	// Mappings is the object that holds the "properties" of the index, as far as they are known. A column
	// that it declares is read as that type.
	Mappings json.RawMessage
	// Flat says that the columns are named as by [mapping.Flatten], so that a{0} and a{1} share a field.
	Flat bool

	Delimiter rune
	// DecimalMark is '.' or ','.
	DecimalMark rune
	Dates       DateOrder
	// HeaderLine is the line of the columns' names, counted from 1. Those above it are passed over.
	HeaderLine int
	// Columns names the columns of a file that has no header or, with HeaderLine, in place of that.
	Columns []string
	// Missing lists what stands for no value besides an empty cell, such as "NA".
	Missing []string
	// Encoding names that of a file with no byte order mark, such as "windows-1252". Empty means UTF-8.
	Encoding string
	// Raw keeps the apostrophe that a [TableWriter] puts before text which looks like a formula.
	Raw bool

	_ [0]func()
}

// Table reads CSV and TSV files whose rows go to one index. A column's type depends on all of its values, so
// every file is added before any is read, and waits in a temporary file. It is not safe for concurrent use.
type Table struct {
	options  TableOptions
	encoding encoding.Encoding
	declared []fieldlist.Field
	sheets   []*Sheet
	// columns is in the order in which they were met.
	columns []*column
	settled bool
}

// Sheet is one file of a table.
type Sheet struct {
	table  *Table
	name   string
	text   files.Spool
	layout layout
	// columns has one for each cell of the header.
	columns []*column
	// marks holds the decimal marks that the file's own numbers prove.
	marks marks
	// firstShort is the line of the first row with fewer cells than the header, and short is their number.
	firstShort, short int
}

// NewTable checks the settings. The table must be closed.
func NewTable(options TableOptions) (_ *Table, err error) {
	t := &Table{options: options, encoding: encoding.Nop}
	if options.Encoding != "" {
		if t.encoding, err = htmlindex.Get(options.Encoding); err != nil {
			return nil, invalid("there is no encoding %q; a spreadsheet's is often windows-1252", options.Encoding)
		}
	}
	if t.declared, err = fieldlist.Parse(options.Mappings); err != nil {
		return nil, invalid("not an index's mapping: %w", err)
	}
	switch {
	case !slices.Contains([]rune{0, '.', ','}, options.DecimalMark):
		return nil, invalid(`the decimal mark is "." or ",", not %q`, options.DecimalMark)
	case !slices.Contains([]DateOrder{"", DayFirst, MonthFirst, DatesAsText}, options.Dates):
		return nil, invalid("dates are dmy, mdy or text, not %q", options.Dates)
	case slices.Contains([]rune{'"', '\r', '\n'}, options.Delimiter):
		return nil, invalid("%q cannot be the delimiter", options.Delimiter)
	case options.HeaderLine < 0:
		return nil, invalid("the header's line is negative")
	}
	return t, t.options.prepare()
}

// Add reads a file to its end. Its name is for messages, and one that ends in .tsv, before any .gz, means tabs.
func (t *Table) Add(name string, input io.Reader) (*Sheet, error) {
	if t.settled {
		return nil, errors.New("a table takes no file once its types are settled")
	}
	sheet := &Sheet{table: t, name: name}
	t.sheets = append(t.sheets, sheet)
	if err := sheet.survey(files.TextIn(input, t.encoding)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return sheet, nil
}

// Settled is what a table's files come to.
type Settled struct {
	// Fields has the mapping of each column that has values and is not declared, by its field's name.
	Fields mapping.Object
	// Warnings tell what was passed over, and why a column of numbers or dates is text.
	Warnings []string
	// Unused names the declared fields that no column has.
	Unused []string

	_ [0]func()
}

// Settle decides each column's type, after which the sheets can be read. It fails if a value could be read in
// two ways.
func (t *Table) Settle() (settled Settled, _ error) {
	for _, c := range t.columns {
		if err := c.settle(&t.options); err != nil {
			return settled, err
		}
	}
	t.placeGeometry()
	t.settled, settled.Fields = true, t.fields()
	for _, sheet := range t.sheets {
		settled.Warnings = append(settled.Warnings, sheet.warnings()...)
	}
	for _, c := range t.columns {
		if c.warning != "" {
			settled.Warnings = append(settled.Warnings, c.warning)
		}
	}
	for _, field := range t.declared {
		if !field.Derived && !slices.ContainsFunc(t.columns, func(c *column) bool { return c.field == field.Name }) {
			settled.Unused = append(settled.Unused, field.Name)
		}
	}
	return settled, nil
}

// Close removes the temporary files.
func (t *Table) Close() {
	for _, sheet := range t.sheets {
		sheet.text.Close()
	}
}

// Size is the number of bytes that the Ends of the sheet's records come up to.
func (s *Sheet) Size() int64 { return s.text.Size() }

// Records gives a record for each row that is not empty, as [Read] does. An empty cell gives no attribute, and
// the columns _id, _routing and _index give those of the feature.
func (s *Sheet) Records() iter.Seq2[Record, error] {
	return stream(func(each func(Record) error) error {
		if !s.table.settled {
			return errors.New("a table is read only once its types are settled")
		}
		if s.table.options.Strict {
			if err := s.read(s.table.options.try); err != nil {
				return err
			}
		}
		return s.read(each)
	})
}

func (s *Sheet) warnings() (warnings []string) {
	for _, title := range s.layout.titles {
		warnings = append(warnings, fmt.Sprintf("%s: line %d, %.40q, is taken for a title and passed over; "+
			"HeaderLine (--header-line) says where the header is", s.name, title.line, cmp.Or(title.cells...)))
	}
	if s.short > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: line %d has fewer cells than the header, so its last columns are taken as empty; "+
			"rows like that: %d", s.name, s.firstShort, s.short))
	}
	return warnings
}
