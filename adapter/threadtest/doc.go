// Package threadtest has an in-memory thread and ledger for tests, and the conformance checks that
// a host runs on its own store: [CheckThread] and [CheckLedger].
//
// [Store] edits, subscribes and behaves as the one in package sqlstore does. It sorts on every
// page and forgets nothing, so it suits tests and not large data.
package threadtest
