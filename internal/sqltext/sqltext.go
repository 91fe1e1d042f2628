// Package sqltext quotes for SQL, and reads as much of SQLite's SQL as that database will not tell itself.
package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Name quotes an identifier.
func Name(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Text quotes a string for SQLite.
func Text(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// PostgresText quotes a string so that it reads the same whatever standard_conforming_strings is.
func PostgresText(text string) string {
	if !strings.Contains(text, `\`) {
		return Text(text)
	}
	return "E" + Text(strings.ReplaceAll(text, `\`, `\\`))
}

// Node is a token, or all that a pair of brackets encloses.
type Node struct {
	// Source is the node as it was written.
	Source string
	// Inner is nil for a token.
	Inner Nodes
}

// Nodes is a stretch of SQL, without its comments.
type Nodes []Node

var token = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" +
	`|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+|->>?|\S`)

// Parse takes any text. A bracket that is never closed ends with it.
func Parse(text string) Nodes {
	type level struct {
		nodes Nodes
		start int
	}
	open := []level{{}}
	add := func(node Node) { open[len(open)-1].nodes = append(open[len(open)-1].nodes, node) }
	closeAt := func(end int) {
		last := open[len(open)-1]
		open = open[:len(open)-1]
		add(Node{Source: text[last.start:end], Inner: last.nodes})
	}
	for _, at := range token.FindAllStringIndex(text, -1) {
		switch source := text[at[0]:at[1]]; {
		case isComment(source):
		case source == "(":
			open = append(open, level{nodes: Nodes{}, start: at[0]})
		case source == ")" && len(open) > 1:
			closeAt(at[1])
		default:
			add(Node{Source: source})
		}
	}
	for len(open) > 1 {
		closeAt(len(text))
	}
	return open[0].nodes
}

func isComment(token string) bool {
	return strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

// Unterminated cuts off the semicolon that ends a statement in a file, with any comments after it.
func Unterminated(text string) string {
	end := len(text)
	for _, at := range slices.Backward(token.FindAllStringIndex(text, -1)) {
		if source := text[at[0]:at[1]]; source == ";" {
			end = at[0]
		} else if !isComment(source) {
			break
		}
	}
	return text[:end]
}

// Is reports whether the node is one of some keywords or signs.
func (n Node) Is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(n.Source, word) })
}

// Name is the token in lower case and without quotes, as SQLite compares identifiers.
func (n Node) Name() string {
	name := strings.ToLower(n.Source)
	if len(name) < 2 || !strings.ContainsAny(name[:1], "\"`['") {
		return name
	}
	closer := name[len(name)-1:]
	return strings.ReplaceAll(name[1:len(name)-1], closer+closer, closer)
}

// Mentions reports whether a name is among the tokens, at any depth.
func (nodes Nodes) Mentions(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(nodes, func(n Node) bool { return n.Name() == name || n.Inner.Mentions(name) })
}

// Calls gives each word that stands before a bracket, at any depth, as it is spelt and in lower case.
func (nodes Nodes) Calls() (names []string) {
	for i, n := range nodes {
		if n.Inner != nil && i > 0 && nodes[i-1].Inner == nil {
			names = append(names, nodes[i-1].Name(), strings.Trim(nodes[i-1].Source, `"`))
		}
		names = append(names, n.Inner.Calls()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Until gives the nodes before the first of some keywords, and those after it.
func (nodes Nodes) Until(words ...string) (before, after Nodes) {
	at := slices.IndexFunc(nodes, func(n Node) bool { return n.Is(words...) })
	if at < 0 {
		return nodes, nil
	}
	return nodes[:at], nodes[at+1:]
}

// List splits at the commas.
func (nodes Nodes) List() (elements []Nodes) {
	for len(nodes) > 0 {
		var element Nodes
		element, nodes = nodes.Until(",")
		elements = append(elements, element)
	}
	return elements
}

// String is SQL with the same meaning.
func (nodes Nodes) String() string {
	var text strings.Builder
	for i, n := range nodes {
		if i > 0 && !touch(nodes[i-1], n) {
			text.WriteByte(' ')
		}
		text.WriteString(n.Source)
	}
	return text.String()
}

// touch is for the signs of an operator such as ||, which are tokens of their own, and for the parts of 1.5.
func touch(left, right Node) bool {
	return isSign(left) && isSign(right) || left.Is(".") || right.Is(".")
}

func isSign(n Node) bool { return n.Is("|", "<", ">", "=", "!") }
