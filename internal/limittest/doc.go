// Package limittest holds only tests: input past each limit in docs/limits.md is refused, and cheaply.
package limittest
