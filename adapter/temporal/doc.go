// Package temporal runs a channel's operations as Temporal workflows, on any number of machines.
//
// Each machine runs a [Worker] with the same channels, on one thread and one ledger. A [Client] starts
// operations, follows and cancels them, and schedules them. A part whose worker dies resumes on another.
//
// Temporal is given the request, counts and encrypted cursors. Whatever can quote a document or a secret,
// such as a warning or an error's text, goes only to the ledger, to the channel's logger and to
// [WorkerConfig.OnReport].
//
// This package is a module of its own, so that a host without Temporal does not depend on it. It uses
// internals of the main module: take both at the same version.
package temporal
