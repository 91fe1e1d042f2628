package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/mapping/records"
)

type tableInputFlags struct {
	options                       records.TableOptions
	delimiter, decimalMark, dates string
}

func (t *tableInputFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&t.delimiter, "delimiter", "", "CSV: the `CHARACTER` between cells (default: the one that fits)")
	flags.StringVar(&t.decimalMark, "decimal-mark", "", "CSV: the `MARK` . or , (default: what the numbers prove)")
	flags.StringVar(&t.dates, "dates", "", "CSV: the `ORDER` dmy or mdy, or text (default: what the dates prove)")
	flags.IntVar(&t.options.HeaderLine, "header-line", 0, "CSV: the header is on line `N` (default: the first below any title)")
	flags.StringSliceVar(&t.options.Columns, "columns", nil, "CSV: a `LIST` of names for a file with no header or, with --header-line, in place of that")
	flags.StringArrayVar(&t.options.Missing, "missing", nil, "CSV: `TEXT` that stands for no value, such as NA; may be repeated")
	flags.StringVar(&t.options.Encoding, "encoding", "", "CSV: the `NAME` of the encoding, such as windows-1252 (default: UTF-8)")
	flags.BoolVar(&t.options.Raw, "raw", false, "CSV: keep the apostrophe before text that looks like a formula")
}

func (t *tableInputFlags) parse(format string) (options records.TableOptions, err error) {
	options = t.options
	options.Dates = records.DateOrder(strings.ToLower(t.dates))
	mark, known := map[string]rune{"": 0, ".": '.', "point": '.', "dot": '.', ",": ',', "comma": ','}[strings.ToLower(t.decimalMark)]
	if options.DecimalMark = mark; !known {
		return options, usagef(`--decimal-mark is "." or ",", not %q`, t.decimalMark)
	}
	options.Delimiter, err = delimiterOf(t.delimiter, format)
	return options, err
}

// delimiterOf is zero if neither the flag nor the format says.
func delimiterOf(given, format string) (rune, error) {
	if strings.EqualFold(given, "tab") || given == `\t` || given == "" && format == "tsv" {
		return '\t', nil
	}
	delimiter, size := utf8.DecodeRuneInString(cmp.Or(given, "\x00"))
	if given != "" && (size < len(given) || strings.ContainsRune("\"\r\n\uFFFD", delimiter)) {
		return 0, usagef(`--delimiter is one character other than a quote, or "tab", not %q`, given)
	}
	return delimiter, nil
}

// isTable goes by the format if that is given, and else by the file's name.
func (f *writeFlags) isTable(path string) bool {
	if f.format != "" {
		return f.format == "csv" || f.format == "tsv"
	}
	return slices.Contains([]string{".csv", ".tsv", ".tab"}, extensionOf(path)) || f.table.delimiter != ""
}

// warnOfSlips names a declared field that no column has, if an undeclared column is much like it.
func warnOfSlips(report *writeReport, settled records.Settled) {
	var undeclared []string
	for _, field := range settled.Fields {
		undeclared = append(undeclared, field.Name)
	}
	for _, declared := range settled.Unused {
		if name, likely := nearest(declared, undeclared); likely || name != "" && distance(declared, name) <= 2 {
			report.fileWarning(fmt.Sprintf("no column is named %q, as the schema has it; the nearest one is %q", declared, name))
		}
	}
}
