package simulation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

func (g *generator) shape() string {
	return pick(g, "@ship", "@ship", "@ship", "@part", "@part", "@note")
}

// value is new, as a rule. z takes integers that a float64 cannot tell apart.
func (g *generator) value(property string) string {
	g.serial++
	switch {
	case property == "z":
		return fmt.Sprint(int64(1)<<62 + int64(g.serial))
	case property == "x" && g.world.setup.has("filtered") && g.chance(25):
		return hidden
	case g.world.setup.has("piped") && g.chance(20):
		return memserver.Astray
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

// entry is written by hand. It may take the place of another, dangle or be malformed.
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

func (g *generator) duplicateEntry() string {
	at := pick(g, keysOf(g.world.now.relations)...)
	entry := g.world.now.relations[at]
	if entry.Target.ID == "" {
		return ""
	}
	return fmt.Sprintf("entry %s/%s%d %s %s %s", at.Index, g.channelOf(entry.Source).name, g.IntN(4), entry.Source, entry.Name, entry.Target)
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

// historyStep often sets the scene too: a snapshot, and then a change that is synced and will be lost.
func (g *generator) historyStep() string {
	r, found := g.document()
	if !found {
		return "snapshot @a-ship"
	}
	c, index := g.channelOf(r.at), r.at.Index
	verb := "swap "
	if !g.portable {
		verb = pick(g, "swap ", "rollback ", "rollback ", "restart ")
	}
	if g.chance(40) {
		return verb + index
	}
	born := fmt.Sprintf("born %s %s", map[string]string{"a": "i4", "b": "i1", "m": "i2"}[c.name], r.shape.name)
	g.planned = pick(g,
		[]string{fmt.Sprintf("item %s %s", r.itemID, g.assignment(nil)), g.runOf(c, hardRefresh)},
		[]string{fmt.Sprintf("doc %s %s", r.at, g.assignment(r.shape.fields)), g.runOf(c, publish)},
		[]string{born, g.runOf(c, softRefresh)},
	)
	g.planned = append(g.planned, verb+index)
	for range g.IntN(3) {
		g.planned = append(g.planned, fmt.Sprintf("doc %s/%s %s", index, pick(g, "d0", "d1", "d2"), g.assignment(r.shape.fields)))
	}
	g.planned = append(g.planned, g.faulty(g.runOf(c, publish)))
	return "snapshot " + index
}
