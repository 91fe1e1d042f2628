//go:build unix

package faulttest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// tally holds the figures that the full set prints when it ends.
var tally = struct {
	sync.Mutex
	passed         map[string]int
	longestOverrun time.Duration
}{passed: map[string]int{}}

// count notes a case that has passed.
func count(what string) {
	tally.Lock()
	defer tally.Unlock()
	tally.passed[what]++
}

func noteOverrun(overrun time.Duration) {
	tally.Lock()
	defer tally.Unlock()
	tally.longestOverrun = max(tally.longestOverrun, overrun)
}

func printTally() {
	if !fullSet || len(tally.passed) == 0 {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(tally.passed)) {
		fmt.Printf("%6d  %s\n", tally.passed[what], what)
	}
	fmt.Printf("%6.1f  seconds, at most, from the end of a context to the return\n", tally.longestOverrun.Seconds())
}
