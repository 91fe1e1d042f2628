// Package esthread is the guide to a library that keeps Elasticsearch or OpenSearch in step with a Go
// service's own store, in both directions, and can prove it. It has no API of its own.
//
// # A live index from SQL tables
//
// [github.com/esthread/esthread/adapter/sqlview] makes one query the source of a channel, and
// [github.com/esthread/esthread/adapter.Channel.Follow] keeps the index equal to it.
//
// # Keeping two sides in step
//
// Start with [github.com/esthread/esthread/adapter]. A channel publishes documents into the host's
// store, which is called the thread, refreshes the indices from it, verifies both sides item by item,
// and resets subscriptions. The host wires in three things:
//
//   - A transport: its own client, or one from [github.com/esthread/esthread/adapter/connect].
//   - A thread, as [github.com/esthread/esthread/adapter/thread] describes it.
//   - A ledger for the channel's own state. [github.com/esthread/esthread/adapter/sqlstore] gives
//     both thread and ledger on SQLite or PostgreSQL.
//
// [github.com/esthread/esthread/verify] writes the item-by-item log.
// [github.com/esthread/esthread/adapter/eserr] has the errors to test for, and
// [github.com/esthread/esthread/adapter/esretry] the policy of retries.
// [github.com/esthread/esthread/control] and [github.com/esthread/esthread/relations] read the
// two indices that a channel keeps beside the data.
// [github.com/esthread/esthread/adapter/temporal], a module of its own, spreads an operation over
// many machines.
//
// # The parts alone
//
//   - [github.com/esthread/esthread/source] reads every document once, in parallel, or fails.
//   - [github.com/esthread/esthread/sink] writes in bulk, with one outcome for every item.
//     [github.com/esthread/esthread/sink/commitlog] feeds it from the host's own SQL transactions,
//     and [github.com/esthread/esthread/sink/buffer] from memory.
//   - [github.com/esthread/esthread/mapping] turns documents into items or flat attributes and back,
//     and imports no client. [github.com/esthread/esthread/mapping/geo] adds geometry,
//     [github.com/esthread/esthread/mapping/geo/proj] more coordinate systems, and
//     [github.com/esthread/esthread/mapping/records] JSON lines, CSV and GeoJSON.
//   - [github.com/esthread/esthread/adapter/dump] saves indices to a file, and restores them.
//
// # Testing a host
//
// [github.com/esthread/esthread/adapter/estest] gives a test a real server.
// [github.com/esthread/esthread/adapter/threadtest] has a thread in memory, and the checks that a
// host's own thread and ledger must pass. [github.com/esthread/esthread/sink/commitlog/storetest]
// has those for a commit log's store.
//
// # What it leaves to the host
//
// The library manages no mapping or lifecycle of an existing index, and builds no queries.
// The manual is in the repository's docs folder.
package esthread
