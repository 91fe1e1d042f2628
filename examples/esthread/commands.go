package main

// commands is in the order of the help text.
var commands = []command{
	// The operations.

	// The thread.

	// Reading indices.

	// Writing indices.
}
