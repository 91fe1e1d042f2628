// Package adapter keeps indices of Elasticsearch or OpenSearch in step with your own data. A [Channel] ties
// the two together, and remembers in a ledger what they last agreed on.
//
// # A live index
//
// With [Config.Mirror], your data is the master. Package sqlview makes a mirror of a SQL query.
// [Channel.Follow] keeps the index live, [Channel.Wait] waits until a write can be found, [Channel.Verify]
// proves that every document is right, and [Channel.Rebuild] changes the mapping with no downtime.
//
// # Two-way sync
//
// With [Config.Thread], a store of items, edits count on both sides. [Channel.Publish] copies documents into
// the thread, and [Channel.Refresh] goes the other way. A refresh that is not soft overwrites the edits made
// in the index, and only [Options.Log] keeps them. [Channel.Conflicts] lists what both sides changed, and
// [Channel.Resolve] settles it.
//
// # Two indices
//
// [Copy] and [Diff] need no channel.
//
// # What holds throughout
//
// Every write is conditional, a killed run is safe to repeat, and whatever a run overwrites or deletes
// goes to the item log first. The manual's docs/sync.md has the rules.
//
// The package opens no connection and no database, and starts no work of its own accord. The host
// passes in a transport, a thread and a ledger: see packages connect and sqlstore for ready ones.
package adapter
