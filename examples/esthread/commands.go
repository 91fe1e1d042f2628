package main

// commands is in the order of the help text.
var commands = []command{
	// The operations.
	{name: "publish", summary: "Copy documents and their edits into the thread", setup: setupPublish},
	{name: "refresh", summary: "Copy items into the indices; without --soft, this undoes the edits made there", setup: setupRefresh},
	{name: "sync", summary: "Publish and then refresh softly, once; for a mirror, refresh", setup: setupSync},
	{name: "verify", summary: "Compare both sides, item by item", setup: setupVerify},
	{name: "reset", summary: "Remove the copies of ended subscriptions", setup: setupReset},
	{name: "conflicts", summary: "Print the kept losing values as JSON lines", setup: setupConflicts},

	// Following.
	{name: "follow", summary: "Keep the channel in step until stopped", setup: setupFollow},
	{name: "status", summary: "Print how the channel stands or, with no channel, list those that there are", setup: setupStatus},
	{name: "rebuild", args: "[INDEX]", summary: "Give a mirror's indices their settings and mappings, with no downtime", setup: setupRebuild},
	{name: "drop", summary: "Remove a retired channel from the ledger", setup: setupDrop},

	// Views.
	{name: "init", args: "TABLE", summary: "Print a settings file with a view of a table of --database", setup: setupInit},
	{name: "install", summary: "Add the views' triggers and tables to the database", setup: setupInstall},
	{name: "uninstall", args: "[INDEX...]", summary: "Remove the triggers and tables of these views, or of all in the settings", setup: setupUninstall},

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

	// Two indices.
	{name: "copy", args: "SOURCE TARGET", summary: "Copy an index, or its changes since the last copy", setup: setupCopy},
	{name: "diff", args: "A B", summary: "Compare two indices: documents, mappings and settings", setup: setupDiff},

	{name: "version", summary: "Print the version", setup: setupVersion},
}
