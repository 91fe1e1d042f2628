package records

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

// mostColumns is what a spreadsheet can hold.
const mostColumns = 16_384

var errRowBytes = fmt.Errorf("the row is %w: the limit is %d bytes; is a quote left open?", eserr.ErrTooLarge, mapping.MaxDocumentBytes)

// row is the cells of a record, or why it has none.
type row struct {
	cells []string
	err   error
	line  int
	end   int64
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// extent is the number of cells up to the last that is filled.
func (r row) extent() int {
	extent := len(r.cells)
	for extent > 0 && isBlank(r.cells[extent-1]) {
		extent--
	}
	return extent
}

func (r row) filled() (count int) {
	for _, cell := range r.cells {
		if !isBlank(cell) {
			count++
		}
	}
	return count
}

// rowReader gives the rows that are not empty. It keeps the text of the one at hand, to bound its size and
// to read it again.
type rowReader struct {
	input  io.Reader
	parser *csv.Reader
	// held begins at the offset start, and the row at hand at rowStart.
	held            []byte
	start, rowStart int64
	// skipped is the number of lines that were read before the parser began.
	skipped int
}

func newRowReader(input io.Reader, delimiter rune, padded bool) *rowReader {
	r := &rowReader{input: input}
	r.parser = newParser(r, delimiter, padded)
	r.parser.ReuseRecord = true
	return r
}

func newParser(input io.Reader, delimiter rune, padded bool) *csv.Reader {
	parser := csv.NewReader(input)
	// The parser would take a tab for padding, even as the delimiter.
	parser.Comma, parser.FieldsPerRecord, parser.TrimLeadingSpace = delimiter, -1, padded && delimiter != '\t'
	return parser
}

func (r *rowReader) Read(into []byte) (int, error) {
	if done := r.rowStart - r.start; done > 0 {
		r.held, r.start = r.held[:copy(r.held, r.held[done:])], r.rowStart
	}
	if len(r.held) > mapping.MaxDocumentBytes {
		return 0, errRowBytes
	}
	count, err := r.input.Read(into)
	r.held = append(r.held, into[:count]...)
	return count, err
}

// next ends with io.EOF. Any other error means that the rows after this one cannot be found.
func (r *rowReader) next() (row, error) {
	for {
		r.rowStart = r.parser.InputOffset()
		cells, err := r.parser.Read()
		found := row{cells: cells, end: r.parser.InputOffset()}
		fault, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case malformed:
			return r.again(found, fault)
		case err != nil:
			return found, err
		case found.extent() > 0:
			line, _ := r.parser.FieldPos(0)
			found.line = r.skipped + line
			return found, nil
		}
	}
}

// again takes a quote inside a cell that does not begin with one, as in 5" nail, for a character like any other.
func (r *rowReader) again(found row, fault *csv.ParseError) (row, error) {
	found.line, found.cells = r.skipped+fault.StartLine, nil
	text := r.held[r.rowStart-r.start : found.end-r.start]
	if errors.Is(fault, csv.ErrBareQuote) {
		parser := newParser(bytes.NewReader(text), r.parser.Comma, r.parser.TrimLeadingSpace)
		parser.LazyQuotes = true
		found.cells, _ = parser.Read()
		// A last cell that has swallowed the line's end is one whose quote was left open.
		if len(found.cells) > 0 && !strings.HasSuffix(found.cells[len(found.cells)-1], "\n") {
			return found, nil
		}
	}
	found.err = invalid(`a cell that begins with a quote must end with one, and have "" for each quote inside`)
	if fault.Line > fault.StartLine || found.cells != nil {
		return found, fmt.Errorf("line %d: %w", found.line, found.err)
	}
	return found, nil
}

// sampleRows gives the first rows of a file's start, as they are with some delimiter.
func sampleRows(sample []byte, skipped int, delimiter rune) (rows []row) {
	const enough = 50
	reader := newRowReader(bytes.NewReader(sample), delimiter, true)
	reader.skipped = skipped
	for len(rows) < enough {
		found, err := reader.next()
		if err != nil {
			break
		}
		found.cells = slices.Clone(found.cells)
		rows = append(rows, found)
	}
	return rows
}
