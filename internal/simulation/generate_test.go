package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/esthread/esthread/mapping"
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
	focus  string
	last   string
	serial int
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
	return fmt.Sprintf("setup batch=%d shards=%d", pick(g, 1, 2, 3, 100), pick(g, 1, 1, 2, 3)) + g.maybe(50, "shared") +
		g.maybe(15, "blank") + g.maybe(15, "trailing") + g.maybe(10, "feedless") + g.maybe(15, "versionless") + g.maybe(20, "second") + g.maybe(20, "thorough")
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
		return append(steps, "fill @a-ship y="+g.value("y"), "publish a", g.faulty("refresh m"), "recreate @a-ship empty")
	}
	if g.chance(75) {
		steps = append(steps, "publish a", "refresh a", "refresh b")
	}
	return steps
}

// next often follows an edit with a run that has to act on it, and a fault with an edit to what it struck.
func (g *generator) next() string {
	verb, _, _ := strings.Cut(g.last, " ")
	switch carrier := carriers[verb]; {
	case carrier != nil && g.chance(40):
		c := g.channel()
		g.last = g.faulty(g.runOf(c, pick(g, carrier...)))
	case strings.Contains(g.last, "=base:") && g.chance(70):
		g.last = pick(g, g.editDocument, g.editItem, g.deleteDocument, g.deleteItem)()
	default:
		g.last = ""
	}
	if g.last == "" {
		g.last = g.anyStep()
	}
	return g.last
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
		step += g.maybe(40, "all")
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
		if kind == race {
			class = pick(g, "call", "data")
		} else if kind == tear {
			class = "data"
		}
		most := map[string]int{"call": max(g.world.calls["call"], 30), "write": max(g.world.calls["write"], 8), "data": pick(g, 1, 3), "base": pick(g, 1, 1, 2)}
		run += fmt.Sprintf(" %s=%s:%d", kind, class, 1+g.IntN(most[class]))
		if kind == race || kind == pause || kind == repeat && g.chance(50) {
			for range 1 + g.IntN(2) {
				meanwhile += " | " + g.edit()
			}
		}
		if kind == pause {
			meanwhile += " | " + g.run(g.world.channel(strings.Fields(run)[1]))
		} else if kind == race && g.chance(20) {
			meanwhile += " | " + g.run(g.channel())
		} else if kind == race && strings.HasPrefix(run, publish) && g.chance(20) {
			// Not under a refresh: no condition of the server's tells a new index from the old one.
			meanwhile += " | " + g.indexStep()
		}
	}
	return run + meanwhile
}

func (g *generator) shape() string {
	return pick(g, "@ship", "@ship", "@ship", "@part", "@part", "@note")
}

// value is new, as a rule. z takes integers that a float64 cannot tell apart.
func (g *generator) value(property string) string {
	g.serial++
	switch {
	case property == "z":
		return fmt.Sprint(int64(1)<<62 + int64(g.serial))
	case g.chance(8):
		return pick(g, "null", `""`)
	case property == "y" && g.chance(4):
		return "[]"
	}
	return fmt.Sprintf(`"v%d"`, g.serial)
}

// assignment sets a property anew, removes it, or gives it a value that the item in focus has had somewhere.
func (g *generator) assignment(fields map[string]string) string {
	property := pick(g, "x", "x", "x", "y", "z")
	value := g.value(property)
	if g.chance(10) {
		value = ""
	} else if g.chance(20) {
		var earlier []string
		for held := range g.world.oracle.held {
			if held.property == property && (held.at.ID == g.focus || mapping.PublishedID(ownerOf(g.focus), held.at) == g.focus) {
				earlier = append(earlier, held.value)
			}
		}
		slices.Sort(earlier)
		value = pick(g, earlier...)
	}
	return cmp.Or(fields[property], property) + "=" + value
}

func (g *generator) channelOf(at mapping.Locator) *channel {
	return g.world.channels[slices.IndexFunc(g.world.channels, func(c *channel) bool { return c.covers(at) })]
}

func (g *generator) index(c *channel) string {
	if c.covers(mapping.Locator{Index: "@a-ship2"}) && g.chance(40) {
		return "@a-ship2"
	}
	return c.indexFor(g.shape())
}

func (g *generator) document() (r record, found bool) {
	all := keysOf(g.world.now.documents)
	near := slices.DeleteFunc(slices.Clone(all), func(at mapping.Locator) bool { return g.channelOf(at).recordAt(at).itemID != g.focus })
	if len(near) > 0 && g.chance(65) {
		all = near
	}
	if len(all) == 0 {
		return r, false
	}
	at := pick(g, all...)
	r = g.channelOf(at).recordAt(at)
	g.focus = r.itemID
	return r, true
}

func (g *generator) itemID() string {
	if _, exists := g.world.now.items[g.focus]; !exists || g.chance(35) {
		g.focus = pick(g, keysOf(g.world.now.items)...)
	}
	return g.focus
}

func (g *generator) newDocument() string {
	c := g.world.channel(pick(g, "a", "a", "a", "a", "a", "b", "b", "m"))
	r := c.recordAt(mapping.Locator{Index: g.index(c), ID: pick(g, "d0", "d1", "d2")})
	g.focus = r.itemID
	return fmt.Sprintf("doc %s %s %s", r.at, g.assignment(r.shape.fields), g.assignment(r.shape.fields))
}

func (g *generator) newItem() string {
	g.focus = pick(g, keysOf(bornItems)...)
	shapes := g.shape()
	if second := g.shape(); second != shapes && g.chance(40) {
		shapes += "," + second
	}
	return fmt.Sprintf("born %s %s %s %s", g.focus, shapes, g.assignment(nil), g.assignment(nil))
}

func (g *generator) editDocument() string {
	if r, found := g.document(); found {
		return fmt.Sprintf("doc %s %s", r.at, g.assignment(r.shape.fields))
	}
	return ""
}

func (g *generator) deleteDocument() string {
	if r, found := g.document(); found {
		return fmt.Sprint("delete-doc ", r.at)
	}
	return ""
}

func (g *generator) editItem() string {
	if id := g.itemID(); id != "" {
		return fmt.Sprintf("item %s %s", id, g.assignment(nil))
	}
	return ""
}

func (g *generator) deleteItem() string {
	if id := g.itemID(); id != "" {
		return "delete-item " + id
	}
	return ""
}

func (g *generator) subscription() string {
	if s := pick(g, keysOf(g.world.now.subscriptions)...); s.to != "" && g.chance(45) {
		return fmt.Sprintf("unsubscribe %s %s", s.channel, s.to)
	}
	return fmt.Sprintf("subscribe %s %s", pick(g, "a", "b", "b", "m"), cmp.Or(pick(g, g.itemID(), ""), g.shape()))
}

func (g *generator) link() string {
	if id := g.itemID(); id != "" {
		ends := []string{id, pick(g, keysOf(g.world.now.items)...)}
		first := pick(g, 0, 0, 1)
		return fmt.Sprintf("link %s %s %s", ends[first], pick(g, "r", "r", "s"), ends[1-first])
	}
	return ""
}

func (g *generator) unlink() string {
	if link := pick(g, keysOf(g.world.now.links)...); link.Source != "" {
		g.focus = link.Source
		return fmt.Sprintf("unlink %s %s %s", link.Source, link.Name, link.Target)
	}
	return ""
}

// entry is written by hand. It may take the place of another, repeat a link, dangle or be malformed.
func (g *generator) entry() string {
	source, found := g.document()
	if !found || g.channelOf(source.at).mirror {
		return ""
	}
	c := g.channelOf(source.at)
	at := fmt.Sprintf("%s/%s%d", c.relations, c.name, g.IntN(4))
	target := pick(g, slices.DeleteFunc(keysOf(g.world.now.documents), func(at mapping.Locator) bool { return !c.covers(at) })...)
	switch roll := g.IntN(100); {
	case roll < 4:
		return "garble " + at
	case roll < 14:
		target = mapping.Locator{Index: g.index(c), ID: pick(g, "d0", "d1", "d2")}
	}
	return fmt.Sprintf("entry %s %s %s %s", at, source.at, pick(g, "r", "r", "s"), target)
}

func (g *generator) deleteEntries() string {
	c := g.channel()
	if link := pick(g, keysOf(c.named(g.world.now))...); link.Source != "" {
		g.focus = link.Source
		return fmt.Sprintf("delete-entries %s %s %s %s", c.name, link.Source, link.Name, link.Target) + g.maybe(30, "one")
	}
	return ""
}

func (g *generator) searchable() string {
	c := g.channel()
	return "searchable " + pick(g, g.index(c), c.relations, c.control)
}

func (g *generator) indexStep() string {
	r, found := g.document()
	switch roll := g.IntN(100); {
	case !found || roll < 15:
		return pick(g, "drop ", "recreate ") + g.channel().relations
	case roll < 35:
		return "drop " + r.at.Index
	case roll < 50:
		return "recreate " + r.at.Index + " empty"
	}
	return "recreate " + r.at.Index + g.maybe(70, g.assignment(r.shape.fields))
}
