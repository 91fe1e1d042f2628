package simulation

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

var trace = flag.Bool("trace", false, "print every call and write of each history")

// history is a setup line and then steps. In it, @ stands for the prefix of index and shape names.
type history []string

func parseHistory(text string) (h history) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			h = append(h, line)
		}
	}
	return h
}

func (h history) String() string { return strings.Join(h, "\n") }

// result is how a history ended.
type result struct {
	history history
	broken  *violation
	tally   tally
	// states has the sides after each step.
	states []sides
	// writes has the number of writes that each step made as a run.
	writes []int
}

// play takes steps from next until it gives "", and stops at the first violation.
func play(prefix, setup string, server esapi.Transport, next func(*world) string) result {
	w := newWorld(prefix, strings.Fields(setup), server)
	if *trace {
		w.trace = os.Stdout
	}
	r := result{history: history{setup}, tally: w.oracle.tally}
	for step := next(w); step != ""; step = next(w) {
		r.history = append(r.history, step)
		writesBefore := w.oracle.tally[writeCalls]
		w.step(strings.ReplaceAll(step, "@", prefix))
		r.writes = append(r.writes, w.oracle.tally[writeCalls]-writesBefore)
		if r.states = append(r.states, w.now.clone()); w.oracle.broken != nil {
			break
		}
	}
	if differences := difference("followed", w.now.lines(), "stored", w.stored().lines()); differences != "" {
		w.oracle.fail("harness", "the server holds something else than its replies said:%s", differences)
	}
	r.broken = w.oracle.broken
	return r
}

func (h history) play(prefix string, server esapi.Transport) result {
	steps := h[1:]
	return play(prefix, h[0], server, func(*world) (step string) {
		if len(steps) > 0 {
			step, steps = steps[0], steps[1:]
		}
		return step
	})
}

// simulated runs on a clock of its own, and fails the test if a goroutine outlives the history.
func simulated(t *testing.T, do func() result) (r result) {
	synctest.Test(t, func(*testing.T) { r = do() })
	return r
}

func (h history) replay(t *testing.T) result {
	return simulated(t, func() result { return h.play("@", nil) })
}

func generate(t *testing.T, seed uint64, faultKinds []string) result {
	return newGenerator(seed, faultKinds).generate(t)
}

func (g *generator) generate(t *testing.T) result {
	left := 8 + g.IntN(25)
	return simulated(t, func() result {
		return play("@", g.setup(), nil, func(w *world) (step string) {
			if g.world == nil {
				g.world = w
				g.planned = g.opening()
			}
			if len(g.planned) > 0 {
				step, g.planned = g.planned[0], g.planned[1:]
			} else if left--; left > 0 {
				step = g.next()
			} else if left == 0 {
				step = "settle"
			}
			return step
		})
	})
}

// shrink leaves out steps, and then parts of steps, for as long as the same check fails.
func shrink(t *testing.T, failed result) result {
	try := func(candidate history) bool {
		r := candidate.replay(t)
		if r.broken == nil || r.broken.form != failed.broken.form {
			return false
		}
		failed = r
		return true
	}
	const stride = 4
	for end := len(failed.history) - 1; end > stride; end = min(end-stride, len(failed.history)-1) {
		try(slices.Delete(slices.Clone(failed.history), end-stride, end))
	}
	for size := 0; size != len(failed.history.String()); {
		size = len(failed.history.String())
		for i := len(failed.history) - 1; i >= 0; i-- {
			if i >= len(failed.history) || i > 0 && try(slices.Delete(slices.Clone(failed.history), i, i+1)) {
				continue
			}
			for _, simpler := range simplifications(failed.history[i]) {
				if try(slices.Replace(slices.Clone(failed.history), i, i+1, simpler)) {
					break
				}
			}
		}
	}
	return failed
}

// simplifications gives a step without one of its racing steps, or without one of its options.
func simplifications(step string) (simpler []string) {
	parts := strings.Split(step, " | ")
	for i := 1; i < len(parts); i++ {
		simpler = append(simpler, strings.Join(slices.Delete(slices.Clone(parts), i, i+1), " | "))
	}
	flags := words{"shared", "blank", "trailing", "feedless", "versionless", "second", "thorough", "aliased", "filtered", "piped", "orphans", "overwrite", "merge", "all", "dry", "full", "allow", "one"}
	all := strings.Fields(step)
	for i, word := range all {
		if strings.Contains(word, "=") || flags.has(word) {
			simpler = append(simpler, strings.Join(slices.Delete(slices.Clone(all), i, i+1), " "))
		}
	}
	return simpler
}
