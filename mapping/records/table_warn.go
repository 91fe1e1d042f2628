package records

import (
	"fmt"
	"strings"
)

// warnOfText tells of a column that a few cells, or one mark, keep from its type. A code such as 007 is meant as text.
func (c *column) warnOfText(what string, t tally) {
	first := t.firstOther
	if t.others > 0 && (t.fitting > t.others || t.fitting > 0 && !t.varied) && strings.Trim(first.text, "0123456789") != "" {
		c.warnAt(first, "column %q is text, because %.40q is no %s; if that stands for no value, say so with Missing (--missing)",
			c.name, first.text, what)
	}
}

// warnOfUnit tells of a column that begins with an amount such as $12.50 or 5%.
func (c *column) warnOfUnit() {
	first := c.numbers.firstOther
	bare := strings.TrimSpace(strings.Trim(first.text, "$€£¥%"))
	if bare != first.text && (parseNumber(bare, '.').valid || parseNumber(bare, ',').valid) {
		c.warnAt(first, "column %q is text, because %.40q has a unit; for numbers, save the cells without it", c.name, first.text)
	}
}

// warnOfCommas tells of numbers that may as well be lists.
func (c *column) warnOfCommas() {
	for _, in := range c.numbers.bySheet {
		switch {
		case in.mark == ',' && in.sheet.layout.delimiter == ',' && in.point.misfit.seen():
			c.warnAt(in.point.misfit, "%q in column %q is taken for a number with a decimal comma; "+
				"DecimalMark (--decimal-mark) says which mark the file has", in.point.misfit.text, c.name)
		case in.mark == '.' && in.commaGroups.seen() && !in.point.fraction:
			c.warnAt(in.commaGroups, "%q in column %q is taken for one number; if it is a list, declare the column as text",
				in.commaGroups.text, c.name)
		}
	}
}

func (c *column) warnAt(cell sighting, format string, arguments ...any) {
	c.warning = fmt.Sprintf("%s: line %d: ", cell.sheet.name, cell.line) + fmt.Sprintf(format, arguments...)
}
