package main

// commands is in the order of the help text.
var commands = []command{
	// The operations.

	// The thread.
	{name: "thread export", summary: "Print every item as a JSON line", setup: setupThreadExport},
	{name: "thread import", args: "FILE", summary: "Create or replace items, with their links", setup: setupThreadImport},
	{name: "thread delete", args: "ID...", summary: "Delete items", setup: setupThreadDelete},
	{name: "thread subscribe", args: "[ID...]", summary: "Subscribe the channel to items or shapes", setup: setupThreadSubscribe},
	{name: "thread unsubscribe", args: "[ID...]", summary: "End subscriptions of the channel", setup: setupThreadUnsubscribe},

	// Reading indices.
	{name: "indices", args: "[PATTERN...]", summary: "List indices, aliases and data streams", setup: setupIndices},
	{name: "schema", args: "INDEX", summary: "List an index's fields and their types", setup: setupSchema},
	{name: "read", args: "INDEX...", summary: "Print documents as JSON lines", setup: setupRead},

	// Writing indices.
	{name: "write", args: "INDEX FILE", summary: "Write JSON lines, a JSON array or GeoJSON to an index", setup: setupWrite},
}
