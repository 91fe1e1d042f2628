package records

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// kind is how a column's cells become values.
type kind int

const (
	undecided kind = iota
	textKind
	integerKind
	decimalKind
	booleanKind
	dateKind
	geometryKind
	// jsonKind is that of a declared object or vector, whose cell holds its JSON.
	jsonKind
)

var kindOfType = map[string]kind{
	"long": integerKind, "integer": integerKind, "short": integerKind, "byte": integerKind, "unsigned_long": integerKind,
	"double": decimalKind, "float": decimalKind, "half_float": decimalKind, "scaled_float": decimalKind,
	"boolean": booleanKind, "date": dateKind, "date_nanos": dateKind, "geo_point": geometryKind, "geo_shape": geometryKind,
	"object": jsonKind, "nested": jsonKind, "flattened": jsonKind, "flat_object": jsonKind, "dense_vector": jsonKind, "knn_vector": jsonKind,
}

// mappingOfKind has for text what a server would guess.
var mappingOfKind = map[kind]string{
	textKind:    `{"type":"text","fields":{"keyword":{"type":"keyword","ignore_above":256}}}`,
	integerKind: `{"type":"long"}`, decimalKind: `{"type":"double"}`, booleanKind: `{"type":"boolean"}`, dateKind: `{"type":"date"}`,
}

// sighting is a cell where it was met.
type sighting struct {
	sheet *Sheet
	line  int
	text  string
}

func (s sighting) seen() bool { return s.sheet != nil }

// kept copies the text, which shares the memory of its whole row.
func (s sighting) kept() sighting {
	const longest = 200
	s.text = strings.Clone(s.text[:min(len(s.text), longest)])
	return s
}

// column is one of a table, with what its values have shown.
type column struct {
	name, field string
	// key is the name as JSON, with its colon.
	key     []byte
	unnamed bool
	// kind is set from the start if the field is declared.
	kind     kind
	declared bool
	warning  string

	values                int
	notBoolean, notShapes bool
	numbers               numberSurvey
	dates                 dateSurvey
	// part names the geometry that it gives, and spellings is the field of its own name, if there is one.
	part      string
	spellings geo.Field
}

var listIndex = regexp.MustCompile(`([^\\])(\{\d+\})+`)

func (t *Table) newColumn(name string) *column {
	c := &column{name: name, field: name}
	if t.options.Flat {
		c.field = strings.NewReplacer(`\.`, ".", `\{`, "{", `\}`, "}", `\\`, `\`).Replace(listIndex.ReplaceAllString(name, "$1"))
	}
	c.key, _ = jsontext.AppendQuote(nil, name) // It has been checked.
	c.key = append(c.key, ':')
	at := slices.IndexFunc(t.declared, func(field fieldlist.Field) bool { return field.Name == c.field && !field.Derived })
	switch {
	case name == "_id" || name == "_routing" || name == "_index":
		c.kind, c.declared = textKind, true
	case at >= 0:
		c.kind, c.declared = kindOf(t.declared[at]), true
	case name == t.options.Latitude || name == t.options.Longitude:
		c.kind = decimalKind
	}
	t.columns = append(t.columns, c)
	return c
}

func kindOf(field fieldlist.Field) kind {
	found := kindOfType[field.Type]
	// A format of its own says how the cells are written, and the server reads them by it.
	if found == undecided || found == dateKind && field.Format != "" && !strings.Contains(field.Format, "date_optional_time") {
		return textKind
	}
	return found
}

var wktStart = regexp.MustCompile(`(?i)^(SRID=\d+; *)?((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION) *(Z|M|ZM)? *(\(|EMPTY$)`)

func (c *column) see(cell sighting, options *TableOptions) {
	c.values++
	cell.text = strings.TrimSpace(cell.text)
	if c.kind == undecided && c.name == options.IDAttribute && !isKeptAsWritten(cell.text) {
		c.kind = textKind
	}
	if c.kind == undecided {
		c.notBoolean = c.notBoolean || !strings.EqualFold(cell.text, "true") && !strings.EqualFold(cell.text, "false")
		c.notShapes = c.notShapes || !wktStart.MatchString(cell.text)
	}
	if c.kind == undecided || c.kind == integerKind || c.kind == decimalKind {
		c.numbers.see(cell, c.kind != undecided, options.DecimalMark)
	}
	if (c.kind == undecided || c.kind == dateKind) && options.Dates != DatesAsText {
		c.dates.see(cell, c.kind != undecided)
	}
}

// isKeptAsWritten reports a number or a date that needs no new spelling, which would change an id.
func isKeptAsWritten(text string) bool {
	return parseNumber(text, '.').json == text || new(dateReader).read(text).dayFirst == text
}

func (c *column) settle(options *TableOptions) error {
	if c.values == 0 {
		return nil
	}
	if c.unnamed {
		c.warning = fmt.Sprintf("a column has no name in the header, and is called %q", c.name)
	}
	switch {
	case c.kind != undecided:
	case !c.notBoolean:
		c.kind = booleanKind
	case !c.notShapes:
		c.kind = geometryKind
	case c.numbers.fit(options.DecimalMark):
		c.kind = integerKind
	case c.dates.fit(options.Dates):
		c.kind = dateKind
	default:
		c.kind = textKind
		c.warnOfText("number", c.numbers.tally)
		c.warnOfText("date", c.dates.tally)
		c.warnOfUnit()
	}
	var err error
	switch c.kind {
	case integerKind, decimalKind:
		if err = c.numbers.settle(options.DecimalMark); c.numbers.fractions() && !c.declared {
			c.kind = decimalKind
		}
		if !c.declared && options.DecimalMark == 0 {
			c.warnOfCommas()
		}
	case dateKind:
		err = c.dates.settle(options.Dates)
	default:
	}
	if doubt, ambiguous := err.(doubtError); ambiguous { //nolint:errorlint // It is never wrapped.
		return fmt.Errorf("%s: line %d: %w", doubt.sheet.name, doubt.line, invalid("%q in column %q %s", doubt.text, c.name, doubt.why))
	}
	return nil
}

// doubtError is a cell that can be read in two ways.
type doubtError struct {
	sighting
	why string
}

func (d doubtError) Error() string { return d.why }

// tally counts the values that fit a kind, and those that do not.
type tally struct {
	fitting, others int
	firstOther      sighting
	// varied says that the others are not all alike, as a mark for no value would be.
	varied bool
}

func (t *tally) count(cell sighting, fits bool) {
	if fits {
		t.fitting++
	} else if t.others++; t.others == 1 {
		t.firstOther = cell.kept()
	} else if cell.text != t.firstOther.text {
		t.varied = true
	}
}

// hopeless spares the rest of a column of text from being parsed.
func (t *tally) hopeless() bool { return t.varied && t.others > 100 && t.fitting < t.others }

func (c *column) appendValue(document []byte, cell sighting, options *TableOptions) ([]byte, error) {
	text := strings.TrimSpace(cell.text)
	switch c.kind {
	case integerKind, decimalKind:
		n := parseNumber(text, c.numbers.markIn(cell.sheet))
		switch {
		case !n.valid:
			return nil, invalid("%.40q is not a number", text)
		case c.kind == integerKind && !n.isWhole():
			return nil, invalid("%.40q is not a whole number, and the field would drop its fraction", text)
		}
		return append(document, n.json...), nil
	case booleanKind:
		if text = strings.ToLower(text); text != "true" && text != "false" {
			return nil, invalid("%.40q is neither true nor false", cell.text)
		}
		return append(document, text...), nil
	case dateKind:
		// What is no date to us may be one to the server, as a count of milliseconds is.
		switch iso, isDate := c.dates.iso(text, cell.sheet); {
		case options.Dates == DatesAsText || !isDate:
		case iso == "":
			return nil, invalid("%.40q is no date in the order %s", text, options.Dates)
		default:
			return jsontext.AppendQuote(document, iso)
		}
	case jsonKind:
		if value := jsontext.Value(text); (text[0] == '{' || text[0] == '[') && value.Compact() == nil {
			return append(document, value...), nil
		}
	default:
	}
	return jsontext.AppendQuote(document, unguarded(cell.text, options.Raw))
}

// fields gives the mappings of the columns. Those of one list share theirs.
func (t *Table) fields() (fields mapping.Object) {
	var names []string
	kinds := map[string]kind{}
	for _, c := range t.columns {
		if c.declared || c.values == 0 || c.kind == geometryKind || t.options.isInPointField(c.name) {
			continue
		}
		switch earlier := kinds[c.field]; {
		case earlier == undecided:
			names, kinds[c.field] = append(names, c.field), c.kind
		case earlier == c.kind:
		case min(earlier, c.kind) == integerKind && max(earlier, c.kind) == decimalKind:
			kinds[c.field] = decimalKind
		default:
			kinds[c.field] = textKind
		}
	}
	for _, name := range names {
		fields = append(fields, mapping.Member{Name: name, Value: []byte(mappingOfKind[kinds[name]])})
	}
	return fields
}
