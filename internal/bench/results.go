package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/bench/task"
)

type label struct{ work, contender string }

// series is one measurement, with a usage for each run.
type series struct {
	label
	runs []task.Usage
}

// results are in the order in which they were first taken.
type results []series

func (r *results) add(name label, usage task.Usage) {
	at := slices.IndexFunc(*r, func(s series) bool { return s.label == name })
	if at < 0 {
		at, *r = len(*r), append(*r, series{label: name})
	}
	(*r)[at].runs = append((*r)[at].runs, usage)
}

type metric func(task.Usage) float64

func wall(u task.Usage) float64 { return u.Wall.Seconds() }
func cpu(u task.Usage) float64  { return u.CPU.Seconds() }
func peak(u task.Usage) float64 { return float64(u.PeakBytes) / 1e6 }

// figure is a quantity's value in each run. It is empty if that was not measured.
type figure []float64

func (r results) figure(of metric, work, contender string) (values figure) {
	if at := slices.IndexFunc(r, func(s series) bool { return s.label == label{work, contender} }); at >= 0 {
		for _, usage := range r[at].runs {
			values = append(values, of(usage))
		}
	}
	return values
}

func (f figure) median() float64 {
	sorted := slices.Sorted(slices.Values(f))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// over divides run by run, so that both sides of a ratio met the same machine.
func (f figure) over(divisor figure) (ratio figure) {
	for i := range min(len(f), len(divisor)) {
		ratio = append(ratio, f[i]/divisor[i])
	}
	return ratio
}

// least is the figure with the lowest median. It is empty unless all were measured.
func least(figures ...figure) (best figure) {
	for _, f := range figures {
		if len(f) == 0 {
			return nil
		}
		if best == nil || f.median() < best.median() {
			best = f
		}
	}
	return best
}

// format gives the median and the range of several runs.
func (f figure) format(decimals int) string {
	switch {
	case len(f) == 0:
		return ""
	case f.median() == fellBehind:
		return "fell behind"
	case len(f) == 1:
		return fmt.Sprintf("%.*f", decimals, f[0])
	}
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, f.median(), decimals, slices.Min(f), decimals, slices.Max(f))
}

func (r results) markdown(heading string, live readings) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s The lowest and highest run are in brackets.\n", heading)
	if targets := r.targets(live); len(targets) > 0 {
		text.WriteString("\n| Comparison | Measured | Target | Met |\n|---|---|---|---|\n")
		for _, t := range targets {
			verdict := "no"
			if t.met() {
				verdict = "yes"
			}
			fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", t.name, t.value.format(t.decimals()), t.bound, verdict)
		}
	}
	text.WriteString(live.markdown())
	text.WriteString("\n| Work | Contender | Wall s | Client CPU s | Peak MB |\n|---|---|---|---|---|\n")
	for _, s := range r.byWork() {
		of := func(m metric) figure { return r.figure(m, s.work, s.contender) }
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s |\n", s.work, s.contender, of(wall).format(2), of(cpu).format(2), of(peak).format(0))
	}
	return text.String()
}

// byWork puts the contenders of each work together.
func (r results) byWork() results {
	first := func(s series) int {
		return slices.IndexFunc(r, func(other series) bool { return other.work == s.work })
	}
	return slices.SortedStableFunc(slices.Values(r), func(a, b series) int { return first(a) - first(b) })
}
