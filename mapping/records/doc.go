// Package records reads and writes files of documents and features as streams: JSON lines, a JSON
// array, the lines of elasticdump or of a bulk request, and GeoJSON. Values keep their exact text.
//
// Input is UTF-8, or UTF-16 with a byte order mark. A record is held to the limits of package
// mapping, and memory is bounded by the largest record.
package records
