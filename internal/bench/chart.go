package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// panel is a group of bars on one scale.
type panel struct {
	title string
	of    metric
	works []string
}

var panels = []panel{
	{"Read, seconds", wall, []string{reading}},
	{"Read, seconds of client CPU", cpu, []string{readingReplayed}},
	{"Write, seconds", wall, []string{writing}},
	{"Write, seconds of client CPU", cpu, []string{writingReplayed}},
	{"Publish and verify, seconds", wall, []string{firstPublish, verifying, publishDeleted, publishUpdated, publishUnchanged}},
	{"Refresh, seconds", wall, []string{firstRefresh, refreshChanged, firstMirror, mirrorChanged}},
	{"Commit log, seconds", wall, []string{drainBare, drainHistory, drainLatest}},
	{"First load of a view, seconds", wall, []string{firstLoad}},
}

type bar struct {
	name  string
	ours  bool
	value figure
}

func (p panel) bars(r results) (bars []bar) {
	for _, work := range p.works {
		for _, contender := range contenderNames {
			b := bar{contender, strings.HasPrefix(contender, ours), r.figure(p.of, work, contender)}
			if len(p.works) > 1 && b.ours {
				b.name = work
			}
			if len(b.value) > 0 {
				bars = append(bars, b)
			}
		}
	}
	return bars
}

// chart draws each median as a bar, and the range of the runs as a line.
func (r results) chart() string {
	const width, left, longest, row = 720, 190, 460.0, 20
	var body strings.Builder
	y := 24
	fmt.Fprintf(&body, `<text x="12" y="%d" fill="#555">Shorter is better. Blue is esthread. Bars are medians, and lines span the runs.</text>`+"\n", y)
	for _, p := range panels {
		bars := p.bars(r)
		if len(bars) == 0 {
			continue
		}
		y += row + 12
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, p.title)
		var highest float64
		for _, b := range bars {
			highest = max(highest, slices.Max(b.value))
		}
		for _, b := range bars {
			y += row
			colour, scale := "#b4bac1", longest/highest
			if b.ours {
				colour = "#4c8fd6"
			}
			low, high := left+slices.Min(b.value)*scale, left+slices.Max(b.value)*scale
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, html.EscapeString(b.name))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, left, y-12, b.value.median()*scale, colour)
			fmt.Fprintf(&body, `<path d="M%.1f %dH%.1f" stroke="#222"/>`, low, y-5, high)
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%.2f</text>`+"\n", high+6, y, b.value.median())
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+
		"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n", width, y+16, &body)
}
