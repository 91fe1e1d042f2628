//go:build unix && !faults

package faulttest

const fullSet = false
