// Package releasetest checks what users rely on and no compiler sees: the exported API, what each
// package pulls in, installing, and the manual's links and snippets.
package releasetest
