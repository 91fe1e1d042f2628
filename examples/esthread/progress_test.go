package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheProgressBarFollowsTheCountAndThenLeavesTheScreen(t *testing.T) {
	for name, test := range map[string]struct {
		total int64
		shown string
	}{
		"below the total":      {total: 40, shown: "(12/40)"},
		"past too low a total": {total: 10, shown: "(12/13)"},
		"with no total":        {shown: "(12/-)"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var screen strings.Builder
				lastLine := func() string {
					lines := strings.Split(strings.TrimRight(screen.String(), "\r"), "\r")
					return strings.TrimSpace(lines[len(lines)-1])
				}
				bar := drawProgress(&screen, "publish", test.total)
				for _, count := range []int64{5, 10, 12, 12} { // A new total shows a step before its count.
					time.Sleep(time.Second)
					bar.show(count)
				}
				assert.Contains(t, lastLine(), "publish")
				assert.Contains(t, lastLine(), test.shown)
				bar.finish()
				assert.Empty(t, lastLine())
			})
		})
	}
}
