// Package source reads documents from Elasticsearch or OpenSearch: every document once, or an error.
//
// [NewBuilder] makes a [Source], which gives the items of a search as one sequence, read by one
// goroutine, by several, or by a group of processes. [Reader] has the parts beneath it, for a host
// that schedules the work itself: partitions, pages with cursors to resume from, changes since a
// checkpoint, and listings of indices and fields.
//
// Each shard is read as it was when its turn came. The shards together are not one snapshot.
package source
