// Package commitlog indexes what a host commits to its SQL database, and loses nothing in a crash.
//
// The host appends an [Entry] to a [Log] inside its own transaction. A [Job] indexes the entity's
// entries right after the commit and deletes them, and sweeps periodically for what remains. Any
// number of processes can run a job on the same logs; they need no lock and no leader.
//
// [SQLStore] keeps the entries in SQLite or PostgreSQL. For another database, implement [Store] and
// check it with package storetest.
package commitlog
