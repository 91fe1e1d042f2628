package records

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/esthread/esthread/adapter/eserr"
)

// layout is how a file's rows are to be found.
type layout struct {
	delimiter rune
	// skipped is the number of lines above the first that is parsed.
	skipped int
	// header has no line if the file has none.
	header row
	titles []row
	// padded says that every delimiter has white space beside it, which is no part of a cell.
	padded bool
}

var (
	delimiters = []rune{',', ';', '\t', '|'}
	// separatorLine is how Excel is told the delimiter.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=(.)"?\r?\n`)
	tabsByName    = regexp.MustCompile(`(?i)\.(tsv|tab)(\.gz)?$`)
	jsonStart     = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
)

// layoutSample is enough for the header of the widest table.
const layoutSample = 1 << 20

// findLayout looks at a file's start, and gives the whole text again with line feeds.
func findLayout(name string, input io.Reader, options *TableOptions) (l layout, text io.Reader, _ error) {
	sample, err := io.ReadAll(io.LimitReader(input, layoutSample))
	if err != nil {
		return l, nil, err
	}
	if kind := otherKind(sample); kind != "" {
		return l, nil, invalid("this is no table: it is %s", kind)
	}
	if jsonStart.Match(sample) {
		return l, nil, invalid("this is no table: it is JSON")
	}
	text = io.MultiReader(bytes.NewReader(sample), input)
	if bytes.Count(sample, []byte("\r\n")) == 0 && bytes.Count(sample, []byte("\r")) > bytes.Count(sample, []byte("\n")) {
		text, sample = transform.NewReader(text, returnsAsFeeds{}), bytes.ReplaceAll(sample, []byte("\r"), []byte("\n"))
	}
	l.delimiter, l.skipped = options.Delimiter, max(options.HeaderLine-1, 0)
	if told := separatorLine.FindSubmatch(sample); told != nil {
		delimiter, _ := utf8.DecodeRune(told[1])
		l.delimiter, l.skipped = cmp.Or(l.delimiter, delimiter), max(l.skipped, 1)
	}
	if len(sample) == layoutSample {
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	for range l.skipped {
		_, sample, _ = bytes.Cut(sample, []byte("\n"))
	}
	if l.delimiter == 0 && tabsByName.MatchString(name) && bytes.ContainsRune(sample, '\t') {
		l.delimiter = '\t'
	}
	if l.delimiter == 0 {
		if l.delimiter, err = findDelimiter(sample, options); err != nil {
			return l, nil, err
		}
	}
	return l, text, l.findHeader(sample, options)
}

// returnsAsFeeds gives the line ends of an old Macintosh file as any other's.
type returnsAsFeeds struct{ transform.NopResetter }

func (returnsAsFeeds) Transform(into, from []byte, atEnd bool) (int, int, error) {
	return transform.Nop.Transform(into, bytes.ReplaceAll(from, []byte("\r"), []byte("\n")), atEnd)
}

// findDelimiter takes the one with which most rows have as many cells as the first that has several.
func findDelimiter(sample []byte, options *TableOptions) (rune, error) {
	var best []rune
	most := 0
	for _, delimiter := range delimiters {
		rows := sampleRows(sample, 0, delimiter)
		first := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) > 1 })
		startsAtOnce := options.HeaderLine > 0 || len(options.Columns) > 0
		if first < 0 || first > 0 && startsAtOnce {
			continue
		}
		if first > 0 && delimiter == options.DecimalMark && parseNumber(strings.Join(rows[first].cells, ","), ',').valid {
			continue // It is one column of numbers.
		}
		alike, several := 0, 0
		for _, r := range rows[first:] {
			if len(r.cells) == len(rows[first].cells) {
				alike++
			}
			if len(r.cells) > 1 {
				several++
			}
		}
		// Below a first line that lacks it, it may as well be text in a single column.
		if first > 0 && (several < 2 || several*4 < len(rows[first:])*3) {
			continue
		}
		score := alike + several
		if first == 0 {
			score++ // It needs no title.
		}
		switch {
		case score > most:
			best, most = []rune{delimiter}, score
		case score == most:
			best = append(best, delimiter)
		}
	}
	if len(best) > 1 {
		return 0, invalid("both %q and %q would divide its rows evenly: choose with Delimiter (--delimiter)", best[0], best[1])
	}
	return append(best, oneColumn)[0], nil
}

// oneColumn is a delimiter that no text has.
const oneColumn = '\x1f'

func (l *layout) findHeader(sample []byte, options *TableOptions) error {
	rows := sampleRows(sample, l.skipped, l.delimiter)
	switch {
	case options.HeaderLine > 0 && len(rows) == 0:
		return invalid("there is no header on line %d", options.HeaderLine)
	case len(rows) == 0 && len(bytes.TrimFunc(sample, func(r rune) bool { return r <= ' ' || r == l.delimiter || r == '"' })) > 0:
		return invalid("its first row has a quote that is left open, or more than %d bytes", layoutSample)
	case len(rows) == 0, options.HeaderLine == 0 && len(options.Columns) > 0:
		return nil
	}
	at := 0
	if options.HeaderLine == 0 {
		at = max(slices.IndexFunc(rows, func(r row) bool { return r.filled() > 1 }), 0)
		// Right above two cells, a lone one may as well head a single column, or one beside a column with no name.
		if at > 0 && rows[at].filled() == 2 && rows[at-1].line+1 == rows[at].line {
			return invalid("line %d can be a title or the header: say where the header is with HeaderLine (--header-line)", rows[0].line)
		}
	}
	l.header, l.titles = rows[at], rows[:at]
	if l.header.err != nil {
		return fmt.Errorf("line %d: %w", l.header.line, l.header.err)
	}
	plain, _ := newParser(bytes.NewReader(lineOf(sample, l.header.line-l.skipped)), l.delimiter, false).Read()
	l.padded = len(l.header.cells) > 1 && (len(plain) < len(l.header.cells) ||
		!slices.ContainsFunc(plain[1:], func(name string) bool { return name == strings.TrimSpace(name) }))
	if options.HeaderLine > 0 {
		return nil
	}
	return checkHeader(l.header, rows[at+1:])
}

// lineOf gives the text from the start of a line on.
func lineOf(text []byte, line int) []byte {
	for range line - 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text
}

// checkHeader refuses a row that may as well be data, or a longer title.
func checkHeader(header row, below []row) error {
	const remedy = "say where the header is with HeaderLine (--header-line), or name the columns of a file that has none with Columns (--columns)"
	if at := slices.IndexFunc(header.cells, looksLikeValue); at >= 0 {
		return invalid("line %d has %.40q, which looks like a value and not a column's name: %s", header.line, header.cells[at], remedy)
	}
	wider := 0
	for _, r := range below {
		if r.extent() > header.extent() {
			wider++
		}
	}
	if wider*2 > len(below) {
		return invalid("line %d names %d columns, and most rows below it have more: %s", header.line, header.extent(), remedy)
	}
	return nil
}

func looksLikeValue(cell string) bool {
	cell = strings.TrimSpace(cell)
	return parseNumber(cell, '.').valid || parseNumber(cell, ',').valid || new(dateReader).read(cell).valid()
}

// rows gives those below the header. One that repeats the header, as where files were joined, is left out.
func (l *layout) rows(text io.Reader, each func(row) error) error {
	lines, skippedBytes := bufio.NewReaderSize(text, 64<<10), int64(0)
	for skipped := 0; skipped < l.skipped; {
		part, err := lines.ReadSlice('\n')
		if skippedBytes += int64(len(part)); !errors.Is(err, bufio.ErrBufferFull) {
			skipped++
		}
	}
	reader := newRowReader(lines, l.delimiter, l.padded)
	reader.skipped = l.skipped
	for line := 1; ; {
		found, err := reader.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, eserr.ErrTooLarge):
			return fmt.Errorf("after line %d: %w", line, err)
		case err != nil:
			return err
		}
		if line, found.end = found.line, found.end+skippedBytes; line <= l.header.line || l.repeatsHeader(found) {
			continue
		}
		if err := each(found); err != nil {
			return err
		}
	}
}

func (l *layout) repeatsHeader(found row) bool {
	return len(found.cells) > 1 && slices.EqualFunc(found.cells, l.header.cells, func(a, b string) bool { return columnName(a) == columnName(b) })
}

func columnName(cell string) string { return strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF")) }
