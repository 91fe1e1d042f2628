package mapping

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

const listGap = "null,"

// Unflatten builds the document that attributes describe, and so reverses [AllLevels]. They may
// come in any order; a position that a list skips is null. [JSONAttribute] is left out, being a
// copy of the document and no field of it.
func Unflatten(attributes Object) (json.RawMessage, error) {
	tree := attributeTree{root: &attributeNode{}, nodes: map[attributeEdge]*attributeNode{}}
	for _, attribute := range attributes {
		if attribute.Name == JSONAttribute {
			continue
		}
		if err := tree.add(attribute); err != nil {
			return nil, err
		}
	}
	size := tree.root.size()
	if size > MaxDocumentBytes {
		return nil, errDocumentBytes
	}
	return tree.root.appendTo(make([]byte, 0, size)), nil
}

type attributeTree struct {
	root  *attributeNode
	nodes map[attributeEdge]*attributeNode
}

type attributeEdge struct {
	parent *attributeNode
	step   nameStep
}

// attributeNode has a value or children. A list holds only the elements that were given, so a high
// index costs nothing until the size is known to be within the limit.
type attributeNode struct {
	nameStep
	madeBy   string
	value    []byte
	children []*attributeNode
}

func (t attributeTree) add(attribute Member) error {
	if !utf8.ValidString(attribute.Name) || !utf8.Valid(attribute.Value) ||
		!jsontext.Value(attribute.Value).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return fmt.Errorf("%w: attribute %q is not valid JSON in UTF-8", eserr.ErrInvalid, attribute.Name)
	}
	steps, err := parseAttributeName(attribute.Name)
	if err != nil {
		return err
	}
	clash := func(other *attributeNode) error {
		return fmt.Errorf("%w: the attributes %q and %q claim the same place in the document", eserr.ErrInvalid, other.madeBy, attribute.Name)
	}
	node := t.root
	for _, step := range steps {
		if node.value != nil || len(node.children) > 0 && node.isList() != (step.key == "") {
			return clash(node)
		}
		edge := attributeEdge{node, step}
		child := t.nodes[edge]
		if child == nil {
			child = &attributeNode{nameStep: step, madeBy: attribute.Name}
			t.nodes[edge] = child
			node.children = append(node.children, child)
		}
		node = child
	}
	if node.value != nil || len(node.children) > 0 {
		return clash(node)
	}
	node.value = attribute.Value
	return nil
}

func (n *attributeNode) isList() bool { return len(n.children) > 0 && n.children[0].key == "" }

func (n *attributeNode) size() int64 {
	if n.value != nil {
		return int64(len(n.value))
	}
	size, length := int64(len("{}")+max(len(n.children)-1, 0)), 0
	for _, child := range n.children {
		size += child.size() + int64(len(child.key))
		length = max(length, child.index+1)
	}
	if n.isList() {
		return size + int64((length-len(n.children))*len(listGap))
	}
	return size + int64(len(n.children)*len(":"))
}

func (n *attributeNode) appendTo(text []byte) []byte {
	switch {
	case n.value != nil:
		return append(text, n.value...)
	case n.isList():
		return n.appendList(text)
	}
	text = append(text, '{')
	for i, child := range n.children {
		if i > 0 {
			text = append(text, ',')
		}
		text = child.appendTo(append(append(text, child.key...), ':'))
	}
	return append(text, '}')
}

func (n *attributeNode) appendList(text []byte) []byte {
	slices.SortFunc(n.children, func(a, b *attributeNode) int { return cmp.Compare(a.index, b.index) })
	text = append(text, '[')
	next := 0
	for _, child := range n.children {
		for range child.index - next {
			text = append(text, listGap...)
		}
		text = append(child.appendTo(text), ',')
		next = child.index + 1
	}
	text[len(text)-1] = ']'
	return text
}
