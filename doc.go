// Package esthread keeps Elasticsearch or OpenSearch indices in step with a service's own data, and can prove
// it. This package is only a guide to the others.
//
// # A live index from SQL tables
//
// [github.com/esthread/esthread/adapter/sqlview] makes a query the source of an index, and a channel of
// [github.com/esthread/esthread/adapter] follows it. The README has a whole program.
//
// # Two-way sync
//
// A channel can also take edits from both sides. It then needs:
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
// The library manages no lifecycle of an index, and builds no searches.
// The manual is in the repository's docs folder.
package esthread
