package records

import "strings"

// looksLikeFormula reports text that a spreadsheet would run, with any apostrophes before it. A plain
// negative number is harmless.
func looksLikeFormula(text string) bool {
	bare := strings.TrimLeft(strings.TrimLeft(text, "'"), " \n")
	for _, first := range bare {
		return strings.ContainsRune("=+-@\t\r\uff1d\uff0b\uff0d\uff20", first) && (first != '-' || !isNumber([]byte(text)))
	}
	return false
}

// guarded puts an apostrophe before a formula. One that already has some gets another, so that it can be read back.
func guarded(text string, raw bool) string {
	if !raw && looksLikeFormula(text) {
		return "'" + text
	}
	return text
}

func unguarded(text string, raw bool) string {
	if rest, marked := strings.CutPrefix(text, "'"); marked && !raw && looksLikeFormula(rest) {
		return rest
	}
	return text
}
