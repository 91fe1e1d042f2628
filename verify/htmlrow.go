package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/esthread/esthread/mapping"
)

// outcomeOrder is the order of the summary, with what needs attention first.
var outcomeOrder = []Outcome{Failed, Different, OnlyInIndex, OnlyInThread, Warning, Created, Updated, Deleted, Skipped, InSync}

func rankOf(outcome Outcome) int { return slices.Index(outcomeOrder, outcome) }

// sideNames holds those that differ from the sides' own.
type sideNames map[Side]string

func (n sideNames) of(side Side) string { return cmp.Or(n[side], string(side)) }

func (n sideNames) labelOf(outcome Outcome) string {
	labels := map[Outcome]string{InSync: "in sync", OnlyInIndex: "only in " + n.of(Index), OnlyInThread: "only in " + n.of(Thread)}
	return cmp.Or(labels[outcome], string(outcome))
}

// row is an entry as the page shows it.
type row struct {
	Entry
	Label, WrittenTo    string
	Headings            [2]string
	IsLink, HasDocument bool
	Pairs               []pair
}

// pair is one thing's value on both sides.
type pair struct {
	Name, Note string
	Conflict   bool
	Sides      [2]cell
}

type cell struct {
	// Text is empty where the side has no value, and Missing is shown.
	Text, Missing      string
	Moved, Overwritten bool
}

func (n sideNames) rowOf(entry Entry) row {
	shown := row{
		Entry: entry, Label: n.labelOf(entry.Outcome), WrittenTo: n.of(entry.Written),
		Headings: [2]string{cmp.Or(n[Index], "Index"), cmp.Or(n[Thread], "Thread")},
		IsLink:   entry.Link != mapping.Link{}, HasDocument: entry.Locator != mapping.Locator{},
	}
	for _, difference := range entry.Differences {
		values := pair{Name: difference.Name, Conflict: difference.Conflict}
		if difference.Metadata {
			values.Note = "metadata"
		}
		for i, side := range []Side{Index, Thread} {
			values.Sides[i] = cell{
				Text: indented([]json.RawMessage{difference.Index, difference.Thread}[i]), Missing: "absent",
				Moved: difference.Moved.includes(side), Overwritten: difference.Overwritten.includes(side),
			}
		}
		shown.Pairs = append(shown.Pairs, values)
	}
	if len(entry.Document) > 0 || entry.Item != nil {
		shown.Pairs = append(shown.Pairs, pair{Note: "whole record", Sides: [2]cell{
			{Text: indented(entry.Document), Missing: "—"}, {Text: itemText(entry.Item), Missing: "—"},
		}})
	}
	return shown
}

func (s Side) includes(side Side) bool { return s == side || s == Both }

func itemText(item *mapping.Item) string {
	if item == nil {
		return ""
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(encodable(Entry{Item: item}).Item); err != nil {
		return fmt.Sprintf("%+v", *item)
	}
	return indented(bytes.TrimSpace(text.Bytes()))
}

// indented changes only white space, and leaves text that is not JSON as it is.
func indented(value json.RawMessage) string {
	var text bytes.Buffer
	if json.Indent(&text, value, "", "  ") != nil {
		return string(value)
	}
	return text.String()
}

// visible spells out what a browser would drop, replace or let reorder the text around it. Inside a
// JSON string, the escape of a character means the same as the character.
func visible(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&shown, `\x%02x`, text[0])
		case char != '\n' && char != '\t' && unicode.IsControl(char), char == '\u00a0', char == '\u200b', char == '\ufeff',
			char > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, char):
			fmt.Fprintf(&shown, `\u%04x`, char)
		default:
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}
