// Package adapter keeps indices of Elasticsearch or OpenSearch in step with a host's own store, the
// thread.
//
// A [Channel] ties the two together. It publishes documents into the thread, refreshes the indices from
// it, verifies that both sides agree, and resets subscriptions. For each document it remembers what the
// sides last agreed on, so it can tell which of them changed each property.
//
// Every write is conditional, a killed run is safe to repeat, and whatever a run overwrites or deletes
// goes to the item log first. The manual's docs/sync.md has the rules.
//
// The package opens no connection and no database, and starts no work of its own accord. The host
// passes in a transport, a thread and a ledger: see packages connect and sqlstore for ready ones.
package adapter
