// Package simulation holds only tests. They drive channels through seeded histories of edits, runs and
// faults, and judge every step by an oracle that shares no code with the engine. See docs/contributing/simulation.md.
package simulation
