package main

// commands is in the order of the help text.
var commands = []command{
	// The operations.

	// The thread.

	// Reading indices.
	{name: "indices", args: "[PATTERN...]", summary: "List indices, aliases and data streams", setup: setupIndices},
	{name: "schema", args: "INDEX", summary: "List an index's fields and their types", setup: setupSchema},
	{name: "read", args: "INDEX...", summary: "Print documents as JSON lines", setup: setupRead},

	// Writing indices.
}
