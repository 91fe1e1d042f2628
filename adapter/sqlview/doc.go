// Package sqlview makes a query over the host's own tables, in PostgreSQL or SQLite, the source of a
// mirror. Each row is a document. Triggers note what changes, whoever writes it, so that a channel can
// keep an index live with [github.com/esthread/esthread/adapter.Channel.Follow].
//
// The host chooses the driver. See docs/views.md.
package sqlview
