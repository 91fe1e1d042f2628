package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onScreen gives the lines as a terminal shows them, where a return goes back over what is there.
func onScreen(written string) (lines []string) {
	for line := range strings.SplitSeq(written, "\n") {
		var shown []rune
		for part := range strings.SplitSeq(line, "\r") {
			over := []rune(part)
			shown = append(over, shown[min(len(over), len(shown)):]...)
		}
		lines = append(lines, strings.TrimSpace(string(shown)))
	}
	return lines
}

func TestTheProgressBarNeverGoesBackAndStaysBelowMessages(t *testing.T) {
	for name, test := range map[string]struct {
		total   int64
		counted unit
		shown   string
	}{
		"below the total":      {total: 40e6, shown: "(12000000/40000000)"},
		"past too low a total": {total: 10e6, shown: "99%"},
		"with no total":        {shown: "(12000000/-)"},
		"in bytes":             {total: 40e6, counted: inBytes, shown: "(12/40 MB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var screen strings.Builder
				a := newApp(nil, nil, &screen, noEnvironment)
				bar := a.drawProgress(&screen, "publish", test.total, test.counted)
				for _, count := range []int64{5e6, 10e6, 12e6, 3e6} {
					time.Sleep(time.Second)
					bar.show(count)
				}
				a.messagef("short")
				lines := onScreen(screen.String())
				require.Len(t, lines, 2)
				assert.Equal(t, "esthread: short", lines[0])
				assert.Contains(t, lines[1], "publish")
				assert.Contains(t, lines[1], test.shown)
				var shares []int
				for _, share := range regexp.MustCompile(`(\d+)%`).FindAllStringSubmatch(screen.String(), -1) {
					number, _ := strconv.Atoi(share[1])
					shares = append(shares, number)
				}
				assert.True(t, slices.IsSorted(shares), shares)
				bar.finish()
				assert.Equal(t, []string{"esthread: short", ""}, onScreen(screen.String()))
			})
		})
	}
}
