package records

import (
	"bytes"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
)

// sampleBytes is how much of a file's start is looked at to tell what it is.
const sampleBytes = 64 << 10

// signatures begin the files that people take for tables or dumps.
var signatures = map[string]string{
	"PK\x03\x04":       "a zip archive or a workbook: unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "an old Excel workbook: save it as CSV",
	"PAR1\x15":         "a Parquet file",
	"SQLite format 3":  "a SQLite database",
	"%PDF-":            "a PDF",
	"BZh91AY":          "packed with bzip2: unpack it",
	"\xfd7zXZ":         "packed with xz: unpack it",
	"\x28\xb5\x2f\xfd": "packed with zstd: unpack it",
}

// otherKind says what a file is that is no text, or gives "".
func otherKind(start []byte) string {
	for signature, kind := range signatures {
		if bytes.HasPrefix(start, []byte(signature)) {
			return kind
		}
	}
	const telling = 512
	if bytes.Count(start[:min(len(start), telling)], []byte{0}) > 1 {
		return "binary, or UTF-16 without a byte order mark"
	}
	return ""
}

// requireJSON spares a file of another format an error for each of its lines. One that merely begins with a
// bad line has a record soon after.
func (s *scanner) requireJSON() error {
	first := s.skipSpace()
	if first == endOfInput || first == '{' || first == '[' {
		return nil
	}
	s.has(sampleBytes)
	start := s.ahead[:min(len(s.ahead), sampleBytes)]
	if kind := otherKind(start); kind != "" {
		return invalid("this is not JSON: it is %s", kind)
	}
	for line := range bytes.Lines(start) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
			return nil
		}
	}
	line, _, _ := bytes.Cut(start, []byte("\n"))
	return fmt.Errorf("%w: %w: line %d is %.40q", eserr.ErrInvalid, ErrNotJSON, s.line, bytes.TrimSpace(line))
}
