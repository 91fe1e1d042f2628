// Package faulttest holds only tests: a channel's operations on a real server and real databases,
// under kills, pauses, full disks, broken connections and missing rights.
//
// Each test puts both sides into the state that cases_test.go describes, disturbs an operation, runs
// it again, and compares both sides with that table. The build tag faults, which "make faults"
// sets, turns the samples into the full set.
package faulttest
