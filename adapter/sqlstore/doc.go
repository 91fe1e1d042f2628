// Package sqlstore keeps a thread and a ledger in SQLite or PostgreSQL.
//
// The host opens the database with the driver of its choice, and closes it; this package imports
// none. [Open] gives the thread and [OpenLedger] the ledger. They can share a database or be used
// apart, and several processes can use either at once. Their tables' names begin with esthread_.
//
// Writes to a thread take turns, which is what keeps its feed in the order of commits. They cannot
// join a transaction of the host's.
package sqlstore
