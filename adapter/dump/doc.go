// Package dump saves indices to a file, and restores them: settings, mappings, aliases, and each document's id,
// routing and bytes.
//
// The file is JSON lines, gzipped by default. It needs no snapshot repository, and can be restored on another
// cluster, also of the other product. It is a view of each index at one moment, and not of all of them at once.
package dump
