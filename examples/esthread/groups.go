package main

import (
	"fmt"
	"regexp"
)

const (
	shownOfAKind = 5
	mostKinds    = 20
)

// messageGroups prints the first few messages of each kind as they come, and at the end how many more there were.
type messageGroups struct {
	app    *app
	byKind map[string]*messageGroup
	groups []*messageGroup
	// ungrouped counts those of further kinds.
	ungrouped int
}

type messageGroup struct {
	count int
	last  string
}

// particulars matches what differs between messages of one kind. The name of a field is part of the kind.
var particulars = regexp.MustCompile(`((?:field|column|property|attribute|member) (?:"[^"]*"|\[[^\]]*\]))|"(?:[^"\\]|\\.)*"|\[[^\]]*\]|\B'[^']*'|-?\d[\d.]*`)

// addf takes where it happened apart from what happened, which alone decides the kind.
func (g *messageGroups) addf(place, format string, arguments ...any) {
	text := fmt.Sprintf(format, arguments...)
	kind := particulars.ReplaceAllString(text, "$1")
	group := g.byKind[kind]
	switch {
	case group == nil && len(g.groups) == mostKinds:
		g.ungrouped++
		return
	case group == nil:
		if group = new(messageGroup); g.byKind == nil {
			g.byKind = map[string]*messageGroup{}
		}
		g.byKind[kind], g.groups = group, append(g.groups, group)
	}
	if group.count, group.last = group.count+1, place+text; group.count <= shownOfAKind {
		g.app.messagef("%s", group.last)
	}
}

// finish reports whether it has left any message out.
func (g *messageGroups) finish() (leftOut bool) {
	for _, group := range g.groups {
		switch more := group.count - shownOfAKind; {
		case more == 1:
			g.app.messagef("%s", group.last)
		case more > 1:
			g.app.messagef("and %d more of a kind, the last: %s", more, group.last)
			leftOut = true
		}
	}
	if g.ungrouped > 0 {
		g.app.messagef("and %d of further kinds", g.ungrouped)
	}
	return leftOut || g.ungrouped > 0
}

// printSome prints the messages of a report, which has only the first of them if there are more in all.
func (a *app) printSome(label string, messages []string, inAll int64) {
	groups := messageGroups{app: a}
	for _, message := range messages {
		groups.addf(label+": ", "%s", message)
	}
	const mostInAReport = 100
	if leftOut := groups.finish(); len(messages) >= mostInAReport && inAll > int64(len(messages)) {
		a.messagef("%s: those are the first %d of %d; --log FILE lists them all", label, len(messages), inAll)
	} else if leftOut {
		a.notef("%s: --log FILE lists them all", label)
	}
}
