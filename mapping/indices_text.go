package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxIndicesText = 64 << 10

// ParseIndices reads the text of the indices setting. It takes JSON, a bare list, and pairs as they
// are pasted from a document, with curly, outer or missing quotes:
//
//	{"ships": "starship", "planets": "planet"}
//	[{"ships": "starship"}, "planets"]
//	ships: starship, planets
//	”{“ships”:“starship”}, {“planets”:“planet}”
//
// Index names are put in lower case, with _ for spaces. Blank text lists nothing. The limit is 64 KiB.
func ParseIndices(text string) (Indices, error) {
	if len(text) > maxIndicesText {
		return nil, invalid(fmt.Errorf("indices: the text has %d bytes, and the limit is %d", len(text), maxIndicesText))
	}
	if !utf8.ValidString(text) {
		return nil, invalid(errors.New("indices: the text is not UTF-8"))
	}
	listed, err := readIndices(strings.TrimFunc(text, isBlank))
	var indices Indices
	for _, binding := range listed {
		words := strings.FieldsFunc(strings.ToLower(binding.Index), isBlank)
		binding = Binding{Index: strings.Join(words, "_"), Shape: strings.TrimFunc(binding.Shape, isBlank)}
		if !slices.Contains(indices, binding) {
			indices = append(indices, binding)
		}
	}
	if err == nil {
		err = indices.Validate()
	}
	if err != nil {
		return nil, invalid(fmt.Errorf(`indices: %w (write it as {"index": "shape", ...} or as index1, index2)`, err))
	}
	return indices, nil
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func readIndices(text string) (Indices, error) {
	var inner string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		return readIndices(strings.TrimFunc(inner, isBlank))
	}
	if list := []byte("[" + text + "]"); strings.ContainsAny(text, `"{[`) && json.Valid(list) {
		return jsonBindings(list, 2)
	}
	return looseBindings(text)
}

func jsonBindings(value json.RawMessage, listsAllowed int) (Indices, error) {
	switch {
	case value[0] == '"':
		var index string
		err := json.Unmarshal(value, &index)
		if strings.ContainsAny(index, ":,") {
			return looseBindings(index)
		}
		return Indices{{Index: index}}, err
	case value[0] == '{':
		return jsonPairs(value)
	case value[0] != '[' || listsAllowed == 0:
		return nil, fmt.Errorf("%.60s is neither a name nor a pair", value)
	}
	var elements []json.RawMessage
	if err := json.Unmarshal(value, &elements); err != nil {
		return nil, err
	}
	var indices Indices
	for _, element := range elements {
		more, err := jsonBindings(element, listsAllowed-1)
		if err != nil {
			return nil, err
		}
		indices = append(indices, more...)
	}
	return indices, nil
}

func jsonPairs(value json.RawMessage) (Indices, error) {
	object, err := ParseObject(value)
	if err != nil {
		return nil, err
	}
	pairs := make(Indices, len(object))
	for i, member := range object {
		pairs[i].Index = member.Name
		if json.Unmarshal(member.Value, &pairs[i].Shape) != nil {
			return nil, fmt.Errorf("the shape of %q is %.60s, not a name", member.Name, member.Value)
		}
	}
	return labelled(pairs), nil
}

// labelled reads {"index": "ships", "shape": "starship"} as the one binding that its author meant.
func labelled(pairs Indices) Indices {
	for i := range pairs {
		if len(pairs) == 2 && pairs[i].Index == "index" && slices.Contains([]string{"shape", "shapeId"}, pairs[1-i].Index) {
			return Indices{{Index: pairs[i].Shape, Shape: pairs[1-i].Shape}}
		}
	}
	return pairs
}

var (
	// No index name holds a double quote, so quotes add nothing, and a missing one takes nothing away.
	doubleQuotes = strings.NewReplacer(`\"`, " ", `"`, " ", "“", " ", "”", " ", "„", " ", "«", " ", "»", " ")
	braces       = regexp.MustCompile(`\{[^{}]*\}`)
	secondPair   = regexp.MustCompile(`\s\S+\s*:|\s:|:\s`)
)

func looseBindings(text string) (Indices, error) {
	text = trimWord(doubleQuotes.Replace(text))
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	var indices Indices
	for text != "" {
		group, braced := text, false
		if at := braces.FindStringIndex(text); at != nil && at[0] == 0 {
			group, braced = text[:at[1]], true
		} else if at != nil {
			group = text[:at[0]]
		}
		text = text[len(group):]
		more, err := looseGroup(group, braced)
		if err != nil {
			return nil, err
		}
		indices = append(indices, more...)
	}
	return indices, nil
}

func looseGroup(group string, braced bool) (Indices, error) {
	if braced {
		group = group[1 : len(group)-1]
	}
	if at := strings.IndexAny(group, "{}[]"); at >= 0 {
		return nil, fmt.Errorf("the bracket %q is unmatched or out of place", group[at])
	}
	var indices Indices
	for entry := range strings.FieldsFuncSeq(group, func(r rune) bool { return strings.ContainsRune(",;\n\r", r) }) {
		index, shape, paired := strings.Cut(trimWord(entry), ":")
		index, shape = trimWord(index), trimWord(shape)
		switch {
		case !paired && (index == "" || index == "…" || index == "..."):
		case strings.Contains(index, "="):
			return nil, fmt.Errorf("%q: put a colon between an index and its shape", index)
		case !paired && braced && strings.Contains(group, ":"):
			return nil, fmt.Errorf("%q could be an index or part of a shape's name", index)
		case !paired:
			for word := range strings.FieldsFuncSeq(index, isBlank) {
				indices = append(indices, Binding{Index: trimWord(word)})
			}
		case index == "":
			return nil, errors.New("a colon has no index before it")
		case shape == "":
			return nil, fmt.Errorf("%q has a colon but no shape", index)
		case strings.HasPrefix(shape, "//"):
			return nil, errors.New("this is a URL, not a list of indices")
		case secondPair.MatchString(shape):
			return nil, fmt.Errorf("a comma is missing in %q", trimWord(entry))
		default:
			indices = append(indices, Binding{Index: index, Shape: shape})
		}
	}
	return labelled(indices), nil
}

func trimWord(word string) string {
	return strings.TrimFunc(word, func(r rune) bool { return isBlank(r) || strings.ContainsRune("'‘’`", r) })
}
