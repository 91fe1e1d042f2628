package main

// commands is in the order of the help text.
var commands = []command{
	// The operations.
	{name: "publish", summary: "Copy documents and their edits into the thread", setup: setupPublish},
	{name: "refresh", summary: "Copy items into the indices; without --soft, this undoes the edits made there", setup: setupRefresh},
	{name: "verify", summary: "Compare both sides, item by item", setup: setupVerify},
	{name: "reset", summary: "Remove the copies of ended subscriptions", setup: setupReset},
	{name: "conflicts", summary: "Print the kept losing values as JSON lines", setup: setupConflicts},

	// The thread.
	{name: "thread export", summary: "Print every item as a JSON line", setup: setupThreadExport},
	{name: "thread import", args: "FILE", summary: "Create or wholly replace items and their links, from lines as export prints", setup: setupThreadImport},
	{name: "thread delete", args: "ID...", summary: "Delete items", setup: setupThreadDelete},
	{name: "thread subscribe", args: "[ID...]", summary: "Subscribe the channel to items or shapes", setup: setupThreadSubscribe},
	{name: "thread unsubscribe", args: "[ID...]", summary: "End subscriptions of the channel", setup: setupThreadUnsubscribe},

	// Reading indices.
	{name: "indices", args: "[PATTERN...]", summary: "List indices, aliases and data streams", setup: setupIndices},
	{name: "schema", args: "INDEX", summary: "List an index's fields and their types", setup: setupSchema},
	{name: "read", args: "INDEX...", summary: "Print documents as JSON lines", setup: setupRead},

	// Writing indices.
	{name: "write", args: "INDEX FILE", summary: "Write JSON lines, a JSON array or GeoJSON to an index", setup: setupWrite},

	{name: "version", summary: "Print the version", setup: setupVersion},
}
