package records

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// TableWriterOptions are the settings of a [TableWriter].
type TableWriterOptions struct {
	// Delimiter is a comma when zero.
	Delimiter rune
	// Fields, unless there are none, are the only columns, in order. The name of an object or a list stands for
	// all that is in it.
	Fields []string
	// Flattening is how nested values become columns.
	Flattening mapping.Flattening
	// Project, unless nil, takes geometry from WGS 84 to another system, as the result of proj.Inverse does.
	Project func(lon, lat float64) (x, y float64, err error)
	// Shapes names the parts that are WKT even where they are one point, as suits a geo_shape.
	Shapes []string
	// Raw writes text that looks like a formula as it is. Without it, such text gets an apostrophe before it,
	// so that no spreadsheet runs it.
	Raw bool

	_ [0]func()
}

// TableWriter writes features as CSV or TSV that a [Table] reads. The first column is _id, and there are _routing
// and _index where they are needed. A point has two columns, NAME.lat and NAME.lon or NAME.x and NAME.y, and any
// other geometry one of WKT. Null, absent and "" are all an empty cell.
//
// The header needs every document's fields, so the rows wait in a temporary file until Close. It is not safe
// for concurrent use.
type TableWriter struct {
	output  io.Writer
	options TableWriterOptions

	waiting files.Spool
	buffer  *bufio.Writer
	rows    *gob.Encoder
	// numbers gives each column's place in a waiting row, and order its place in the table.
	numbers map[string]int
	order   []string
	// index is that of the first feature, and mixed says that another came from elsewhere.
	index string
	mixed bool
	cells []string
}

// NewTableWriter starts a table, which must be closed or discarded.
func NewTableWriter(output io.Writer, options TableWriterOptions) *TableWriter {
	w := &TableWriter{output: output, options: options, numbers: map[string]int{}}
	w.buffer = bufio.NewWriterSize(&w.waiting, 64<<10)
	w.rows = gob.NewEncoder(w.buffer)
	return w
}

type namedCell struct{ name, text string }

// Write adds a feature in WGS 84. A part that has no name is called geometry.
func (w *TableWriter) Write(feature geo.Feature) error {
	cells, err := w.cellsOf(feature)
	if err != nil {
		return fmt.Errorf("document %q: %w", feature.ID, err)
	}
	w.index = cmp.Or(w.index, feature.Index)
	w.mixed = w.mixed || feature.Index != w.index
	clear(w.cells)
	previous := ""
	for _, cell := range cells {
		if len(w.options.Fields) > 0 && w.fieldOf(cell.name) < 0 {
			continue
		}
		number, known := w.numbers[cell.name]
		if !known && len(w.order) == mostColumns {
			return fmt.Errorf("the table is %w: the limit is %d columns; choose the fields, or flatten one level", eserr.ErrTooLarge, mostColumns)
		}
		if !known {
			// It follows its neighbour, which keeps the elements of a list together.
			number, w.numbers[cell.name] = len(w.order), len(w.order)
			w.order, w.cells = slices.Insert(w.order, slices.Index(w.order, previous)+1, cell.name), append(w.cells, "")
		}
		w.cells[number], previous = cell.text, cell.name
	}
	return w.rows.Encode(w.cells)
}

func (w *TableWriter) cellsOf(feature geo.Feature) ([]namedCell, error) {
	if feature.CRS != "" && feature.CRS != geo.WGS84 {
		return nil, invalid("it is in %s, and not in WGS 84", feature.CRS)
	}
	attributes, err := mapping.Flatten(feature.Properties, mapping.FlattenOptions{Mode: w.options.Flattening})
	if err != nil {
		return nil, err
	}
	cells := append(make([]namedCell, 0, len(attributes)+4), namedCell{"_index", feature.Index}, namedCell{"_id", guarded(feature.ID, w.options.Raw)})
	if feature.Routing != "" {
		cells = append(cells, namedCell{"_routing", guarded(feature.Routing, w.options.Raw)})
	}
	for _, attribute := range attributes {
		switch text := string(attribute.Value); {
		case text == "null" || text == "[]" || text == "{}":
		case text[0] == '"':
			unquoted, _ := jsontext.AppendUnquote(nil, attribute.Value) // Half a surrogate pair becomes U+FFFD.
			cells = append(cells, namedCell{attribute.Name, guarded(string(unquoted), w.options.Raw)})
		default:
			cells = append(cells, namedCell{attribute.Name, text})
		}
	}
	for _, part := range feature.Parts {
		name, g := cmp.Or(part.Name, geo.DefaultField), part.Geometry
		if w.options.Project != nil {
			if g, err = g.Projected(w.options.Project); err != nil {
				return nil, err
			}
		}
		wkt := g.WKT()
		position, isPoint := strings.CutPrefix(wkt, "POINT (") // One with a height has a Z.
		switch x, y, _ := strings.Cut(strings.TrimSuffix(position, ")"), " "); {
		case !isPoint || slices.Contains(w.options.Shapes, name):
			cells = append(cells, namedCell{name, wkt})
		case w.options.Project != nil:
			cells = append(cells, namedCell{name + ".x", x}, namedCell{name + ".y", y})
		default:
			cells = append(cells, namedCell{name + ".lat", y}, namedCell{name + ".lon", x})
		}
	}
	return cells, nil
}

// fieldOf gives the place of the chosen field that a column belongs to, or -1.
func (w *TableWriter) fieldOf(column string) int {
	if strings.Contains(column, "{") && !slices.Contains(w.options.Fields, column) {
		column = listIndex.ReplaceAllString(column, "$1")
	}
	return slices.IndexFunc(w.options.Fields, func(field string) bool {
		rest, below := strings.CutPrefix(column, field)
		return below && (rest == "" || rest[0] == '.') || field == strings.ReplaceAll(column, `\`, "")
	})
}

// header has a column for a chosen field even if no document has it.
func (w *TableWriter) header() (names []string) {
	if len(w.options.Fields) == 0 {
		names = slices.DeleteFunc(slices.Clone(w.order), func(name string) bool { return name == "_index" && !w.mixed })
	}
	for i, field := range w.options.Fields {
		before := len(names)
		for _, name := range w.order {
			if w.fieldOf(name) == i {
				names = append(names, name)
			}
		}
		if len(names) == before && !slices.Contains(names, field) {
			names = append(names, field)
		}
	}
	if len(names) == 0 {
		return []string{"_id"}
	}
	return names
}

// Close writes the table. It does not close the output.
func (w *TableWriter) Close() error {
	defer w.Discard()
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(w.output, 64<<10)
	out := csv.NewWriter(buffer) // It takes that buffer for its own.
	out.Comma = cmp.Or(w.options.Delimiter, ',')
	names := w.header()
	line := make([]string, len(names))
	for i, name := range names {
		line[i] = guarded(name, w.options.Raw)
	}
	for rows := gob.NewDecoder(w.waiting.Reader()); ; {
		if err := writeRow(out, buffer, line); err != nil {
			return err
		}
		if err := rows.Decode(&w.cells); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		clear(line)
		for i, name := range names {
			if number, met := w.numbers[name]; met && number < len(w.cells) {
				line[i] = w.cells[number]
			}
		}
	}
	out.Flush()
	return out.Error()
}

// writeRow quotes a lone empty cell, since readers pass over an empty line.
func writeRow(out *csv.Writer, itsBuffer *bufio.Writer, cells []string) error {
	if len(cells) == 1 && cells[0] == "" {
		_, err := itsBuffer.WriteString(`""` + "\n")
		return err
	}
	return out.Write(cells)
}

// Discard drops the rows, and writes nothing. After Close it does nothing.
func (w *TableWriter) Discard() { w.waiting.Close() }
