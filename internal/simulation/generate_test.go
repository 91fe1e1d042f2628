package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator makes each step from the world as it then is, so that steps meet the same few records.
type generator struct {
	*rand.Rand
	world *world
	// weights differ from one history to the next, and many are zero: a history that leaves out some kinds
	// of step goes deeper into the rest.
	weights    []int
	faultiness int
	faultKinds []string
	// focus is the item that the last step was about.
	focus string
	// onLinks says that the last edit was to a link or an entry.
	onLinks  bool
	lastVerb string
	serial   int
	// planned holds the steps that come next, whatever happens.
	planned []string
	// portable leaves out what only the server in memory can do. breaking makes broken histories common.
	portable, breaking bool
}

type stepMaker struct {
	weight int
	make   func(*generator) string
}

var edits = []stepMaker{
	{4, (*generator).newDocument}, {4, (*generator).newItem}, {8, (*generator).editDocument}, {8, (*generator).editItem},
	{3, (*generator).deleteDocument}, {3, (*generator).deleteItem}, {4, (*generator).subscription},
	{5, (*generator).link}, {5, (*generator).entry}, {3, (*generator).unlink}, {3, (*generator).deleteEntries},
	{1, (*generator).searchable},
}

func newGenerator(seed uint64, faultKinds []string) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), faultKinds: faultKinds}
	for _, maker := range edits {
		g.weights = append(g.weights, maker.weight*g.IntN(3))
	}
	g.weights[0]++
	g.breaking = g.chance(25)
	g.faultiness = pick(g, 0, 25, 50, 70)
	return g
}

func pick[T any](g *generator, choices ...T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[g.IntN(len(choices))]
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) maybe(percent int, word string) string {
	if g.chance(percent) {
		return " " + word
	}
	return ""
}

func (g *generator) setup() string {
	indices := pick(g, "", "", "", "", " aliased", " aliased", " filtered")
	if !g.portable {
		indices += g.maybe(15, "piped")
	}
	return fmt.Sprintf("setup batch=%d shards=%d", pick(g, 1, 2, 3, 100), pick(g, 1, 1, 2, 3)) + g.maybe(50, "shared") +
		g.maybe(15, "blank") + g.maybe(15, "trailing") + g.maybe(10, "feedless") + g.maybe(15, "versionless") + g.maybe(20, "second") + g.maybe(20, "thorough") + indices
}

// opening gives the channels something to share.
func (g *generator) opening() []string {
	steps := []string{g.newDocument(), g.newItem()}
	for range g.IntN(4) {
		steps = append(steps, pick(g, g.newDocument, g.newItem)())
	}
	for range g.IntN(4) {
		steps = append(steps, fmt.Sprintf("subscribe %s %s", pick(g, "a", "b", "b", "b", "m"), g.shape()))
	}
	if g.chance(2) {
		return append(steps, "fill @a-ship y="+g.value("y"), "publish a", g.faulty("refresh m"), pick(g, "empty @a-ship", "empty @a-ship", "recreate @a-ship empty"))
	}
	if g.chance(75) {
		steps = append(steps, "publish a", "refresh a", "refresh b")
	}
	return steps
}

// next often follows an edit with a run that has to act on it, and that run with a like edit.
func (g *generator) next() (step string) {
	switch carrier := carriers[g.lastVerb]; {
	case carrier != nil && g.chance(45):
		step = g.faulty(g.runOf(g.channel(), pick(g, carrier...)))
	case carrier == nil && g.chance(45):
		step = g.relatedEdit()
	}
	if step == "" {
		step = g.anyStep()
	}
	if g.lastVerb, _, _ = strings.Cut(step, " "); carriers[g.lastVerb] != nil {
		g.onLinks = words{"entry", "delete-entries", "link", "unlink"}.has(g.lastVerb)
	}
	return step
}

func (g *generator) relatedEdit() string {
	if g.onLinks {
		return pick(g, g.entry, g.duplicateEntry, g.unlink, g.unlink, g.deleteEntries, g.link)()
	}
	return pick(g, g.editDocument, g.editDocument, g.editDocument, g.editItem, g.editItem, g.editItem, g.deleteDocument, g.deleteItem)()
}

// carriers gives the operations that take each kind of edit to the other side.
var carriers = map[string][]string{
	"doc": {publish}, "delete-doc": {publish, publish, hardRefresh}, "entry": {publish}, "delete-entries": {publish, publish, hardRefresh},
	"born": refreshes, "item": refreshes, "delete-item": refreshes, "link": refreshes, "unlink": refreshes,
	"subscribe": refreshes, "unsubscribe": {reset, hardRefresh},
}

var refreshes = []string{softRefresh, hardRefresh}

func (g *generator) anyStep() string {
	switch roll := g.IntN(100); {
	case roll < 2:
		return "lose-ledger " + g.channel().name
	case roll < 5:
		return g.indexStep()
	case roll > 75 && g.breaking:
		return g.historyStep()
	case roll < 6:
		return "settle"
	case roll < 12 && g.world.setup.has("second"):
		return pick(g, "list", "unlist", "widen "+g.channel().name, "narrow "+g.channel().name)
	case roll < 36:
		return g.faulty(g.run(g.channel()))
	}
	return g.edit()
}

func (g *generator) edit() string {
	total := 0
	for _, weight := range g.weights {
		total += weight
	}
	for {
		roll := g.IntN(total)
		for i, weight := range g.weights {
			if roll -= weight; roll < 0 {
				if step := edits[i].make(g); step != "" {
					return step
				}
				break
			}
		}
	}
}

// channel prefers one that sees the item in focus.
func (g *generator) channel() *channel {
	c := g.world.channel(pick(g, "a", "a", "a", "a", "b", "b", "b", "m"))
	if !c.sees(g.world.now, g.focus) && ownerOf(g.focus) != c.name && g.chance(60) {
		return g.channel()
	}
	return c
}

func (g *generator) run(c *channel) string {
	return g.runOf(c, pick(g, publish, publish, publish, publish, softRefresh, softRefresh, softRefresh, hardRefresh, hardRefresh, reset, verifying))
}

func (g *generator) runOf(c *channel, kind string) string {
	if c.mirror && kind != verifying {
		kind = hardRefresh
	}
	step := kind + " " + c.name
	switch kind {
	case publish:
		step += g.maybe(15, "overwrite")
	case softRefresh:
		step += g.maybe(30, "merge")
	case reset:
		step += g.maybe(40, "all") + g.maybe(60, "orphans")
	}
	return step + g.maybe(4, "dry") + g.maybe(10, "full") + g.maybe(20, "allow") + g.maybe(6, "only="+cmp.Or(g.itemID(), "i0"))
}

func (g *generator) faulty(run string) string {
	if !g.chance(g.faultiness) || len(g.faultKinds) == 0 {
		return run
	}
	kinds := slices.Compact([]string{pick(g, g.faultKinds...), pick(g, g.faultKinds...)}[:pick(g, 1, 1, 1, 2)])
	if slices.Contains(kinds, pause) {
		kinds = []string{pause} // A run that has lost its lease needs its next calls to undo the harm.
	}
	meanwhile := ""
	for _, kind := range kinds {
		class := pick(g, "call", "write", "write", "data", "base", "base")
		switch {
		case kind == race:
			class = pick(g, "call", "data", "data")
		case kind == tear:
			class = "data"
		case kind == lose && g.chance(40):
			class = "log"
		}
		most := map[string]int{"call": max(g.world.calls["call"], 30), "write": max(g.world.calls["write"], 8), "data": pick(g, 1, 1, 3), "base": pick(g, 1, 1, 2), "log": 1}
		run += fmt.Sprintf(" %s=%s:%d", kind, class, 1+g.IntN(most[class]))
		if kind == race || kind == pause || kind == repeat && g.chance(50) {
			for range 1 + g.IntN(2) {
				meanwhile += " | " + cmp.Or(pick(g, g.relatedEdit, g.relatedEdit, g.edit)(), g.edit())
			}
		}
		switch {
		case kind == pause:
			meanwhile += " | " + g.run(g.world.channel(strings.Fields(run)[1]))
		case kind == race && g.chance(20):
			meanwhile += " | " + g.run(g.channel())
		case kind == race && strings.HasPrefix(run, publish) && g.chance(20):
			// Not under a refresh: no condition of the server's tells a new index from the old one.
			meanwhile += " | " + g.indexStep()
		}
	}
	return run + meanwhile
}
