package sqlstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

var errItemBytes = fmt.Errorf("the item is %w: the limit is %d bytes", eserr.ErrTooLarge, mapping.MaxDocumentBytes)

// loneSurrogates lets an escape such as \ud800 through, as a server does.
var loneSurrogates = jsontext.AllowInvalidUTF8(true)

// numberedLine is an item line with the line of the file on which it begins.
type numberedLine struct {
	itemLine
	number int
}

func lineError(number int, cause error) error {
	return fmt.Errorf("%w: line %d: %w", eserr.ErrInvalid, number, cause)
}

// lineReader reads JSON objects, however they are spread over lines, alone or in arrays.
type lineReader struct {
	from     io.Reader
	decoder  *jsontext.Decoder
	newlines int
	// read counts the bytes taken from the file, and itemStart those before the item at hand.
	read, itemStart int64
	// broken is the file's own error, which the decoder could take for bad or ended JSON.
	broken error
}

// batchesOfLines streams a file's items. Of those in a batch that share an id, it keeps the last.
func batchesOfLines(from io.Reader) iter.Seq2[[]numberedLine, error] {
	return func(yield func([]numberedLine, error) bool) {
		r := &lineReader{from: from}
		r.decoder = jsontext.NewDecoder(r, loneSurrogates)
		for ended := false; !ended; {
			var batch []numberedLine
			for limit := r.decoder.InputOffset() + batchBytes; len(batch) < batchSize && r.decoder.InputOffset() < limit; {
				line, err := r.next()
				if r.broken != nil {
					yield(nil, r.broken)
					return
				}
				if ended = errors.Is(err, io.EOF); ended {
					break
				}
				if err != nil {
					yield(nil, err)
					return
				}
				batch = append(batch, line)
			}
			if !yield(lastOfEach(batch, idOfLine), nil) {
				return
			}
		}
	}
}

func (r *lineReader) Read(buffer []byte) (int, error) {
	if r.read-r.itemStart > mapping.MaxDocumentBytes {
		return 0, errItemBytes
	}
	// A short read lets the check above come before the decoder's buffer has doubled again.
	count, err := r.from.Read(buffer[:min(len(buffer), batchBytes)])
	if err != nil && err != io.EOF {
		r.broken = err
	}
	r.read += int64(count)
	r.newlines += countLines(buffer[:count])
	return count, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// lineBefore is the line on which a tail of what has been read begins.
func (r *lineReader) lineBefore(tail []byte) int { return r.newlines - countLines(tail) + 1 }

func (r *lineReader) next() (numberedLine, error) {
	for {
		r.itemStart = r.decoder.InputOffset()
		kind, depth := r.decoder.PeekKind(), r.decoder.StackDepth()
		if (kind != '[' || depth != 0) && (kind != ']' || depth != 1) {
			break
		}
		if _, err := r.decoder.ReadToken(); err != nil {
			return numberedLine{}, r.malformed(err)
		}
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return numberedLine{}, r.malformed(err)
	}
	line := numberedLine{number: r.lineBefore(r.decoder.UnreadBuffer()) - countLines(value)}
	if err := line.parse(value); err != nil {
		return numberedLine{}, lineError(line.number, err)
	}
	return line, nil
}

// malformed names the line on which the item begins, because a missing brace shows only on the next.
func (r *lineReader) malformed(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	unread := r.decoder.UnreadBuffer()
	begins := r.lineBefore(bytes.TrimLeft(unread, " \t\r\n,"))
	if errors.Is(err, errItemBytes) {
		return lineError(begins, errItemBytes)
	}
	if !isSyntax {
		return err
	}
	noticed := r.lineBefore(unread[min(max(syntax.ByteOffset-r.decoder.InputOffset(), 0), int64(len(unread))):])
	cause := fmt.Errorf("malformed JSON: %w", syntax.Err)
	if errors.Is(syntax.Err, jsontext.ErrDuplicateName) {
		cause = fmt.Errorf("the key %q appears twice", syntax.JSONPointer.LastToken())
	}
	if noticed > begins {
		cause = fmt.Errorf("%w (noticed on line %d)", cause, noticed)
	}
	return lineError(begins, cause)
}

func (l *itemLine) parse(value jsontext.Value) error {
	if len(value) > mapping.MaxDocumentBytes {
		return errItemBytes
	}
	if value.Kind() != '{' {
		return errors.New("an item must be a JSON object")
	}
	if !utf8.Valid(value) {
		return errors.New("the text is not UTF-8; save the file as UTF-8")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return err
	}
	if err := jsonv2.Unmarshal(compact.Bytes(), l, loneSurrogates, jsonv2.RejectUnknownMembers(true)); err != nil {
		return explain(err)
	}
	if string(l.Properties) == "null" {
		l.Properties = nil
	}
	if l.Locator != nil && (l.Locator.Index == "") != (l.Locator.ID == "") {
		return errors.New(`a locator needs both "index" and "elasticsearchId"`)
	}
	for _, link := range l.Links {
		if link.Target == "" {
			return errors.New(`a link needs a "target"`)
		}
	}
	return storerule.CheckItem(l.over(mapping.Item{}))
}

// explain words a decoding error without Go's types.
func explain(err error) error {
	semantic, isSemantic := errors.AsType[*jsonv2.SemanticError](err)
	if !isSemantic || semantic.GoType == nil {
		return err
	}
	path := string(semantic.JSONPointer)[min(1, len(semantic.JSONPointer)):]
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return fmt.Errorf("unknown key %q; an item has id, shapes, name, owner, locator (index, elasticsearchId), "+
			"properties, links (name, target) and stamp", path)
	}
	wanted := map[reflect.Kind]string{reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object"}
	return fmt.Errorf("%q must be %s", path, wanted[semantic.GoType.Kind()])
}

// over gives the line's item, with the old one's shapes, owner and locator where it leaves them out.
func (l *itemLine) over(old mapping.Item) mapping.Item {
	item := old
	item.ID, item.Name, item.Properties = l.ID, l.Name, l.Properties
	if l.Shapes != nil {
		item.Shapes = l.Shapes
	}
	if l.Owner != nil {
		item.Owner = *l.Owner
	}
	if l.Locator != nil {
		item.Locator = *l.Locator
	}
	return item
}
