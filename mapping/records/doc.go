// Package records reads and writes files of documents and features as streams.
//
// [Read] takes JSON lines, a JSON array, the lines of elasticdump or of a bulk request, and GeoJSON, whose
// values keep their exact text. A [Table] takes CSV and TSV as spreadsheets save them. [Writer] and
// [TableWriter] go the other way.
//
// Input may be gzipped, and is UTF-8, or UTF-16 with a byte order mark. A record is held to the limits of
// package mapping, and memory is bounded by the largest record.
package records
