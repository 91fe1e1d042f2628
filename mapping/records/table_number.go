package records

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// number is a cell as it reads with one decimal mark.
type number struct {
	valid bool
	// json has the cell's digits, with none added but a zero before a bare fraction.
	json string
	// fraction says that it has a decimal mark or an exponent.
	fraction bool
	// grouping is the mark between its thousands, if any.
	grouping rune
	// code says that it is written as an identifier would be: 007, +4930123 or 12E3, or too long for a long.
	code bool
}

func (n number) isWhole() bool {
	if strings.ContainsAny(n.json, "eE") {
		value, _ := strconv.ParseFloat(n.json, 64)
		return value == math.Trunc(value)
	}
	_, fraction, _ := strings.Cut(n.json, ".")
	return strings.Trim(fraction, "0") == ""
}

func digitsAt(text string) int {
	count := 0
	for count < len(text) && text[count]-'0' <= 9 {
		count++
	}
	return count
}

const groupingMarks = ",.' \u2019\u00a0\u202f\u2009"

// parseNumber reads a number as spreadsheets write it in any language: -1,234.5 or 1.234,5 or 1 234 or 1,2E-05.
func parseNumber(text string, mark rune) (n number) {
	sign := ""
	if rest, negative := strings.CutPrefix(strings.Replace(text, "\u2212", "-", 1), "-"); negative {
		sign, text = "-", rest
	} else {
		text, n.code = strings.CutPrefix(text, "+")
	}
	whole, rest := text[:digitsAt(text)], text[digitsAt(text):]
	if whole != "" && len(whole) <= 3 && whole[0] != '0' {
		whole, rest, n.grouping = joinGroups(whole, rest, mark)
	}
	fraction := ""
	if after, marked := strings.CutPrefix(rest, string(mark)); marked && digitsAt(after) > 0 {
		fraction, rest = "."+after[:digitsAt(after)], after[digitsAt(after):]
	}
	if whole == "" && fraction == "" || rest != "" && !isExponent(rest) {
		return number{}
	}
	digits := cmp.Or(strings.TrimLeft(whole, "0"), "0")
	n.valid, n.fraction, n.json = true, fraction+rest != "", sign+digits+fraction+rest
	n.code = n.code && !n.fraction || len(digits) < len(whole) || fraction == "" && rest != "" && digitsAt(rest[1:]) > 0
	if len(digits) > 18 && !n.fraction {
		_, err := strconv.ParseInt(n.json, 10, 64)
		n.code = n.code || err != nil
	}
	if rest != "" {
		_, err := strconv.ParseFloat(n.json, 64)
		n.valid = err == nil
	}
	return n
}

// joinGroups takes the groups of three digits that follow a number's first.
func joinGroups(whole, rest string, decimalMark rune) (_, _ string, grouping rune) {
	for _, mark := range rest {
		if mark == decimalMark || !strings.ContainsRune(groupingMarks, mark) {
			break
		}
		for {
			after, marked := strings.CutPrefix(rest, string(mark))
			if !marked || digitsAt(after) != 3 {
				return whole, rest, grouping
			}
			whole, rest, grouping = whole+after[:3], after[3:], mark
		}
	}
	return whole, rest, 0
}

func isExponent(text string) bool {
	digits := strings.TrimPrefix(strings.TrimPrefix(text[1:], "+"), "-")
	return (text[0] == 'e' || text[0] == 'E') && len(text)-len(digits) <= 2 && digits != "" && digitsAt(digits) == len(digits)
}

// marks is a set of decimal marks.
type marks uint8

const (
	pointMark marks = 1 << iota
	commaMark
)

// numberSurvey is what a column's cells are as numbers. Each file can have a decimal mark of its own.
type numberSurvey struct {
	tally
	bySheet []*sheetNumbers
}

type sheetNumbers struct {
	sheet        *Sheet
	point, comma numberReading
	// twoWays is the first cell that is another number with each mark, as 1.234 is.
	twoWays sighting
	// commaGroups is the first that has commas between its thousands.
	commaGroups sighting
	mark        rune
}

// numberReading is what the cells are with one mark.
type numberReading struct {
	// misfit is the first cell that is a number only with the other.
	misfit sighting
	// spaced says that a plain space groups digits, as it does in telephone numbers.
	fraction, spaced bool
}

func (r *numberReading) see(n number, cell sighting) {
	if !n.valid && !r.misfit.seen() {
		r.misfit = cell.kept()
	}
	r.fraction, r.spaced = r.fraction || n.fraction, r.spaced || n.grouping == ' '
}

func (s *numberSurvey) see(cell sighting, declared bool, given rune) {
	if !declared && s.hopeless() {
		return
	}
	point := parseNumber(cell.text, cmp.Or(given, '.'))
	comma := point
	if given == 0 && strings.ContainsAny(cell.text, ".,") {
		comma = parseNumber(cell.text, ',')
	}
	if s.count(cell, point.valid && !point.code || comma.valid && !comma.code); !point.valid && !comma.valid {
		return
	}
	if len(s.bySheet) == 0 || s.bySheet[len(s.bySheet)-1].sheet != cell.sheet {
		s.bySheet = append(s.bySheet, &sheetNumbers{sheet: cell.sheet})
	}
	in := s.bySheet[len(s.bySheet)-1]
	in.point.see(point, cell)
	in.comma.see(comma, cell)
	if point.grouping == ',' && !in.commaGroups.seen() {
		in.commaGroups = cell.kept()
	}
	if point.valid && comma.valid && point.json != comma.json && !in.twoWays.seen() {
		in.twoWays = cell.kept()
	}
}

// proves gives the decimal mark that the column's cells in a file leave no doubt of.
func (c *column) proves(sheet *Sheet) marks {
	in := c.numbers.in(sheet)
	switch {
	case in == nil || c.kind == undecided && c.numbers.others > 0 || in.point.misfit.seen() == in.comma.misfit.seen():
		return 0
	case in.comma.misfit.seen():
		return pointMark
	case in.comma.fraction || sheet.layout.delimiter == ';':
		return commaMark
	}
	return 0
}

func (s *numberSurvey) in(sheet *Sheet) *sheetNumbers {
	for _, in := range s.bySheet {
		if in.sheet == sheet {
			return in
		}
	}
	return nil
}

// fit reports whether every cell is a number.
func (s *numberSurvey) fit(given rune) bool {
	for _, in := range s.bySheet {
		point, comma := in.point, in.comma
		switch {
		case point.spaced && !point.fraction && !comma.fraction:
			return false
		case given != 0:
		case point.misfit.seen() && comma.misfit.seen():
			s.count(point.misfit, false)
		case point.misfit.seen() && in.sheet.layout.delimiter == ',' && in.sheet.marks&pointMark != 0:
			return false // Beside decimal points, "1,2" is a list.
		case point.misfit.seen() && in.sheet.marks&commaMark == 0:
			return false // Only its points group digits, as in 192.168.100.200.
		}
	}
	return s.others == 0
}

// settle gives each file its mark: the one that is given, or that the column or else the file proves.
func (s *numberSurvey) settle(given rune) error {
	const remedy = ": say which is the decimal mark with DecimalMark (--decimal-mark), or declare the column as text"
	for _, in := range s.bySheet {
		switch sheet := in.sheet; {
		case given != 0:
			in.mark = given
		case in.point.misfit.seen() && in.comma.misfit.seen():
			return doubtError{in.point.misfit, "has a decimal comma, and " + strconv.Quote(in.comma.misfit.text) + " a point" + remedy}
		case in.point.misfit.seen():
			in.mark = ','
		case in.comma.misfit.seen() || !in.twoWays.seen():
			in.mark = '.'
		// Another column may hold versions or lists, so its proof counts only for the delimiter's usual mark.
		case sheet.layout.delimiter != ';' && sheet.marks&pointMark != 0:
			in.mark = '.'
		case sheet.layout.delimiter == ';' && sheet.marks == commaMark:
			in.mark = ','
		case sheet.layout.delimiter == ',' && !in.comma.fraction:
			in.mark = '.' // Points do not group thousands where commas divide the cells.
		default:
			return doubtError{in.twoWays, "can be a fraction or a number in the thousands" + remedy}
		}
	}
	return nil
}

func (s *numberSurvey) markIn(sheet *Sheet) rune {
	if in := s.in(sheet); in != nil {
		return in.mark
	}
	return '.'
}

func (s *numberSurvey) fractions() bool {
	for _, in := range s.bySheet {
		if in.mark == '.' && in.point.fraction || in.mark == ',' && in.comma.fraction {
			return true
		}
	}
	return false
}
