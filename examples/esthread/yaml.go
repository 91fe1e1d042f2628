package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/esthread/esthread/mapping"
)

// The errors of this file name a line and quote no value, since any may hold a password.

const (
	noBreakSpace = "\u00a0"
	pastedSpace  = "it has a no-break space, as text from a web page may; YAML takes only plain spaces"
)

func errorAt(line int, format string, arguments ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, arguments...))
}

// parseYAML gives the one document of a text, with no alias or merge left in it. An empty one is null.
func parseYAML(text string) (*yaml.Node, error) {
	if line := firstLine(text, isNoText); line > 0 {
		return nil, errorAt(line, "it has a control character, or is not UTF-8; save the file as UTF-8")
	}
	if json.Valid([]byte(text)) {
		text = jsonEscape.ReplaceAllStringFunc(text, asYAMLEscape)
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nodeSizes{}.resolve(root)
		case err != nil:
			return nil, syntaxError(text, err)
		case isNull(document.Content[0]):
		case !isNull(root):
			return nil, errorAt(document.Line, "a second document begins; remove the ---")
		default:
			root = document.Content[0]
		}
	}
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAMLEscape rewrites the two escapes of JSON that the parser lacks: a slash, and a surrogate pair.
func asYAMLEscape(escape string) string {
	if escape != `\/` && len(escape) != len(`\ud83d\ude00`) {
		return escape
	}
	var meant string
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &meant) // It is from valid JSON.
	return strings.Trim(strconv.QuoteToASCII(meant), `"`)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func isNoText(line string) bool {
	return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool {
		return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n\u0085", r)
	})
}

// firstLine gives the number of the first line that matches, or zero.
func firstLine(text string, matches func(string) bool) int {
	return 1 + slices.IndexFunc(strings.Split(text, "\n"), matches)
}

var parsersLine = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError finds the line itself. The parser names none, the one before, or where the enclosing block began.
func syntaxError(text string, err error) error {
	cause := func(err error) string { return parsersLine.ReplaceAllString(err.Error(), "") }
	lines := strings.SplitAfter(text, "\n")
	// The mistake is on the last line that the same error needs.
	at, _ := slices.BinarySearchFunc(prefixLengths(lines), 0, func(length, _ int) int {
		if shorter := yaml.Unmarshal([]byte(text[:length]), new(yaml.Node)); shorter != nil && shorter.Error() == err.Error() {
			return 1
		}
		return -1
	})
	at = min(at, len(lines)-1)
	// With a no-break space after its colon a key is mere text, and the error comes on a later line.
	pasted := firstLine(strings.Join(lines[:at+1], ""), func(line string) bool { return strings.Contains(line, ":"+noBreakSpace) })
	switch {
	case pasted > 0:
		return errorAt(pasted, pastedSpace)
	case strings.HasPrefix(strings.TrimLeft(lines[at], " "), "\t"):
		return errorAt(at+1, "it is indented with a tab, and YAML takes only spaces")
	case strings.Contains(lines[at], noBreakSpace):
		return errorAt(at+1, pastedSpace)
	case strings.HasPrefix(lines[at], "```"):
		return errorAt(at+1, "it is a Markdown fence; remove it")
	case strings.HasPrefix(cause(err), "unknown anchor"):
		return errorAt(at+1, "a * refers to an anchor that no earlier & names; put quotes around a value that begins with *")
	}
	return errorAt(at+1, "not YAML: %s; check the indent, brackets and quotes", cause(err))
}

func prefixLengths(lines []string) []int {
	lengths, total := make([]int, len(lines)), 0
	for i, line := range lines {
		total += len(line)
		lengths[i] = total
	}
	return lengths
}

// nodeSizes counts the nodes in and under each one that is resolved.
type nodeSizes map[*yaml.Node]int

// resolve puts what anchors name in the place of their aliases and merges.
func (sizes nodeSizes) resolve(node *yaml.Node) error {
	const mostNodes = 1 << 20
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		return errorAt(node.Line, "tags are not supported; put quotes around a value that begins with !")
	}
	size := 1
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			if sizes[child.Alias] == 0 {
				return errorAt(child.Line, "an alias stands inside its own anchor")
			}
			node.Content[i] = child.Alias
		} else if err := sizes.resolve(child); err != nil {
			return err
		}
		if size += sizes[node.Content[i]]; size > mostNodes {
			return errorAt(child.Line, "the aliases expand to more than %d values", mostNodes)
		}
	}
	sizes[node] = size
	if node.Kind == yaml.MappingNode {
		return mergeKeys(node)
	}
	return nil
}

// mergeKeys refuses a repeated key, and adds those of a "<<" that the mapping lacks.
func mergeKeys(node *yaml.Node) error {
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return errorAt(key.Line, "a key has to be text; put quotes around a value with braces")
		case key.Style == 0 && strings.Contains(key.Value, noBreakSpace):
			return errorAt(key.Line, pastedSpace)
		case lines[key.Value] > 0:
			return errorAt(key.Line, "the key %s is already on line %d", quoteKey(key.Value), lines[key.Value])
		case key.ShortTag() != "!!merge":
			own = append(own, key, value)
		default:
			for _, source := range elements(value) {
				if source.Kind != yaml.MappingNode {
					return errorAt(key.Line, "<< takes a mapping, or a list of them")
				}
				merged = append(merged, source.Content...)
			}
		}
		lines[key.Value] = key.Line
	}
	for pair := range slices.Chunk(merged, 2) {
		if lines[pair[0].Value] == 0 {
			own, lines[pair[0].Value] = append(own, pair...), pair[0].Line
		}
	}
	node.Content = own
	return nil
}

var harmlessKey = regexp.MustCompile(`^[\pL\pN_. <-]{0,60}$`)

func quoteKey(key string) string {
	if !harmlessKey.MatchString(key) {
		return "(not shown; is a space missing after a colon?)"
	}
	return `"` + key + `"`
}

// elements takes a single value for a list of one.
func elements(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// toJSON keeps the order of keys, and the digits of numbers.
func toJSON(node *yaml.Node) (json.RawMessage, error) {
	if node.Kind == yaml.ScalarNode {
		return scalarToJSON(node)
	}
	var object mapping.Object
	var values [][]byte
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		value, err := toJSON(child)
		if err != nil {
			return nil, err
		}
		if values = append(values, value); node.Kind == yaml.MappingNode {
			object = append(object, mapping.Member{Name: node.Content[i-1].Value, Value: value})
		}
	}
	if node.Kind == yaml.MappingNode {
		return object.JSON(), nil
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(values, []byte(","))), nil
}

func scalarToJSON(node *yaml.Node) (json.RawMessage, error) {
	switch node.ShortTag() {
	case "!!null":
		return json.RawMessage("null"), nil
	case "!!bool":
		return json.RawMessage(strings.ToLower(node.Value)), nil
	case "!!int", "!!float":
		// YAML's versions disagree on such as 010 and 1_000.
		if !json.Valid([]byte(node.Value)) {
			return nil, errorAt(node.Line, "write the number as JSON does, such as 10 or 0.5, or put quotes around it")
		}
		return json.RawMessage(node.Value), nil
	}
	return json.Marshal(node.Value)
}
