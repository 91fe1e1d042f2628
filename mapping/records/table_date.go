package records

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// date is a cell in ISO 8601, as it reads with the day first and with the month first. Either is empty if it is
// no date that way.
type date struct {
	dayFirst, monthFirst string
	// shortYear says that it has two digits of the year, which may as well come first.
	shortYear bool
}

func (d date) valid() bool { return d.dayFirst != "" || d.monthFirst != "" }

// A layout with a day before a month in digits has a twin with the two exchanged.
var dateLayouts = []struct{ dayFirst, monthFirst string }{
	{"2006-01-02", ""}, {"2006/1/2", ""}, {"2006.01.02", ""},
	{"2/1/2006", "1/2/2006"}, {"2.1.2006", "1.2.2006"}, {"2-1-2006", "1-2-2006"}, {"2. 1. 2006", "1. 2. 2006"},
	{"2/1/06", "1/2/06"}, {"02.01.06", "01.02.06"}, {"02-01-06", "01-02-06"},
	{"2 Jan 2006", ""}, {"2 January 2006", ""}, {"2-Jan-2006", ""}, {"2-Jan-06", ""}, {"Jan 2, 2006", ""}, {"January 2, 2006", ""},
	{"Jan 2 2006", ""}, {"January 2 2006", ""}, {"Monday, January 2, 2006", ""}, {"Monday, 2 January 2006", ""}, {"Mon, 2 Jan 2006", ""},
}

var clock = regexp.MustCompile(`^(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)? ?([AaPp][Mm])? ?(?:(Z|UTC|GMT)|([+-][01]\d)(?::?([0-5]\d))?)?$`)

// dateReader tries the layout that fitted last before the others.
type dateReader struct{ last int }

func (r *dateReader) read(text string) (d date) {
	const longest = 60
	if len(text) > longest || !strings.ContainsAny(text, "0123456789") {
		return d
	}
	day, timeOfDay := text, ""
	if colon := strings.IndexByte(text, ':'); colon >= 0 {
		gap := strings.LastIndexAny(text[:colon], " T")
		if day, timeOfDay = strings.TrimRight(text[:max(gap, 0)], ", "), isoClock(text[gap+1:]); timeOfDay == "" {
			return d
		}
	}
	in := func(layout string) string {
		if parsed, err := time.Parse(layout, day); err == nil && layout != "" {
			return parsed.Format(time.DateOnly) + timeOfDay
		}
		return ""
	}
	for i := range dateLayouts {
		at := (r.last + i) % len(dateLayouts)
		layout := dateLayouts[at]
		d.dayFirst, d.shortYear = in(layout.dayFirst), !strings.Contains(layout.dayFirst, "2006")
		if d.monthFirst = d.dayFirst; layout.monthFirst != "" {
			d.monthFirst = in(layout.monthFirst)
		}
		if d.valid() {
			r.last = at
			return d
		}
	}
	return date{}
}

// isoClock gives a time of day with its T, or "" if the text is none.
func isoClock(text string) string {
	parts := clock.FindStringSubmatch(strings.ReplaceAll(text, "\u202f", " "))
	if parts == nil {
		return ""
	}
	hour, _ := strconv.Atoi(parts[1])
	switch half := strings.ToUpper(parts[5]); {
	case hour > 23 || half != "" && (hour < 1 || hour > 12):
		return ""
	case half == "AM":
		hour %= 12
	case half == "PM":
		hour = hour%12 + 12
	}
	iso := fmt.Sprintf("T%02d:%s:%s", hour, parts[2], cmp.Or(parts[3], "00"))
	if parts[4] != "" {
		iso += "." + parts[4]
	}
	switch {
	case parts[6] != "":
		iso += "Z"
	case parts[7] != "":
		iso += parts[7] + ":" + cmp.Or(parts[8], "00")
	}
	return iso
}

// dateSurvey is what a column's cells are as dates. Each file can have an order of its own.
type dateSurvey struct {
	tally
	reader  dateReader
	bySheet map[*Sheet]*sheetDates
	sheets  []*sheetDates
}

// sheetDates has the first cell of each sort.
type sheetDates struct {
	onlyDayFirst, onlyMonthFirst, twoWays, shortYear sighting
	order                                            DateOrder
}

func (s *dateSurvey) see(cell sighting, declared bool) {
	if !declared && s.hopeless() {
		return
	}
	d := s.reader.read(cell.text)
	if s.count(cell, d.valid()); d.dayFirst == d.monthFirst && !d.shortYear {
		return
	}
	if s.bySheet[cell.sheet] == nil {
		if s.bySheet == nil {
			s.bySheet = map[*Sheet]*sheetDates{}
		}
		s.bySheet[cell.sheet] = &sheetDates{}
		s.sheets = append(s.sheets, s.bySheet[cell.sheet])
	}
	in := s.bySheet[cell.sheet]
	first := &in.twoWays
	switch {
	case d.shortYear:
		first = &in.shortYear
	case d.monthFirst == "":
		first = &in.onlyDayFirst
	case d.dayFirst == "":
		first = &in.onlyMonthFirst
	}
	if !first.seen() {
		*first = cell.kept()
	}
}

func (s *dateSurvey) fit(given DateOrder) bool { return given != DatesAsText && s.others == 0 }

// settle gives each file its order: the one that is given, or that a day past the twelfth proves.
func (s *dateSurvey) settle(given DateOrder) error {
	const remedy = ": say how dates are written with Dates (--dates dmy, mdy or text)"
	for _, in := range s.sheets {
		switch {
		case given != "":
			in.order = given
		case in.shortYear.seen():
			return doubtError{in.shortYear, "has no full year, so neither its century nor the order of its parts is known" + remedy}
		case in.onlyDayFirst.seen() && in.onlyMonthFirst.seen():
			return doubtError{in.onlyDayFirst, "has the day first, and " + strconv.Quote(in.onlyMonthFirst.text) + " the month" + remedy}
		case in.onlyDayFirst.seen():
			in.order = DayFirst
		case in.onlyMonthFirst.seen():
			in.order = MonthFirst
		default:
			return doubtError{in.twoWays, "can have the day or the month first" + remedy}
		}
	}
	return nil
}

// iso is empty for a cell that is no date in its file's order, even if it is one in the other.
func (s *dateSurvey) iso(text string, sheet *Sheet) (iso string, isDate bool) {
	d := s.reader.read(text)
	if in := s.bySheet[sheet]; in != nil && in.order == MonthFirst {
		return d.monthFirst, d.valid()
	}
	return d.dayFirst, d.valid()
}
