package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

var errRecordBytes = fmt.Errorf("the record is %w: the limit is %d bytes", eserr.ErrTooLarge, mapping.MaxDocumentBytes)

// longestSkip is how far a record may reach and still fail alone. Past it, the input may never end.
const longestSkip = 2 * mapping.MaxDocumentBytes

// window looks ahead in a stream without consuming it, so that reading can go on after a broken
// record from wherever the next one begins.
type window struct {
	input io.Reader
	// ended is io.EOF, or the failure of the input.
	ended   error
	storage []byte
	ahead   []byte
	// line and offset are those of ahead[0].
	line   int
	offset int64
	// recordLine and recordOffset are where the latest record began.
	recordLine   int
	recordOffset int64
}

func (w *window) beginRecord() { w.recordLine, w.recordOffset = w.line, w.offset }

// has reports whether count bytes lie ahead, reading them if need be.
func (w *window) has(count int) bool {
	const chunk = 64 << 10
	for len(w.ahead) < count && w.ended == nil {
		if w.offset+int64(len(w.ahead))-w.recordOffset > longestSkip {
			w.ended = fmt.Errorf("line %d: %w, and it has no end within %d", w.recordLine, errRecordBytes, longestSkip)
			break
		}
		if len(w.ahead) == cap(w.ahead) {
			w.storage = slices.Grow(w.storage[:0], max(chunk, 2*len(w.ahead)))
			w.ahead = append(w.storage, w.ahead...)
		}
		var read int
		read, w.ended = w.input.Read(w.ahead[len(w.ahead):cap(w.ahead)])
		w.ahead = w.ahead[:len(w.ahead)+read]
	}
	return len(w.ahead) >= count
}

func (w *window) failure() error {
	if errors.Is(w.ended, io.EOF) {
		return nil
	}
	return w.ended
}

func (w *window) lineAt(count int) int {
	return w.line + bytes.Count(w.ahead[:min(count, len(w.ahead))], []byte("\n"))
}

func (w *window) consume(count int) {
	w.line, w.offset, w.ahead = w.lineAt(count), w.offset+int64(count), w.ahead[count:]
}

// endOfInput stands for the next byte where there is none.
const endOfInput = -1

// peekPast gives the first byte from a place on that is not one of blanks, and its place.
func (w *window) peekPast(from int, blanks string) (c, place int) {
	for ; from <= mapping.MaxDocumentBytes && w.has(from+1); from++ {
		if !bytes.ContainsRune([]byte(blanks), rune(w.ahead[from])) {
			return int(w.ahead[from]), from
		}
	}
	return endOfInput, from
}

// skipSpace gives the next byte that means something. Files that were joined have byte order marks
// inside, and a GeoJSON text sequence has a record separator before each feature.
func (w *window) skipSpace() int {
	const byteOrderMark = "\ufeff"
	for w.has(1) {
		switch c := w.ahead[0]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\x1e':
			w.consume(1)
		case c == byteOrderMark[0] && w.has(len(byteOrderMark)) && bytes.HasPrefix(w.ahead, []byte(byteOrderMark)):
			w.consume(len(byteOrderMark))
		default:
			return int(c)
		}
	}
	return endOfInput
}

// accept consumes the next byte that means something, if it is c.
func (w *window) accept(c byte) bool {
	found := w.skipSpace() == int(c)
	if found {
		w.consume(1)
	}
	return found
}

// skipLine consumes a line of any length, and gives its last byte that is not blank, or zero.
func (w *window) skipLine() (last byte) {
	for ended := false; !ended && w.has(1); {
		var text []byte
		text, _, ended = bytes.Cut(w.ahead, []byte("\n"))
		if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 {
			last = trimmed[len(trimmed)-1]
		}
		w.consume(min(len(text)+1, len(w.ahead)))
	}
	return last
}

// copyValue consumes a value by its quotes and brackets alone, so a broken one too. It stops before
// the comma or bracket that follows, and reports whether there is one. A list of records can be of any length.
func (w *window) copyValue(to io.Writer, listsRecords bool) (whole bool, err error) {
	var nesting brackets
	for !whole && err == nil && w.has(1) {
		elements := nesting.elements
		count := slices.IndexFunc(w.ahead, nesting.ends)
		if whole = count >= 0; !whole {
			count = len(w.ahead)
		}
		_, err = to.Write(w.ahead[:count])
		w.consume(count)
		if listsRecords && nesting.elements > elements {
			w.beginRecord()
		}
	}
	return whole, err
}

type brackets struct {
	depth, elements int
	quoted, escaped bool
}

// ends takes a value's bytes in turn, and reports the first that lies after it.
func (b *brackets) ends(c byte) bool {
	switch {
	case b.escaped:
		b.escaped = false
	case b.quoted:
		b.escaped, b.quoted = c == '\\', c != '"'
	case c == '"':
		b.quoted = true
	case c == '{' || c == '[':
		b.depth++
	case c == '}' || c == ']':
		b.depth--
		return b.depth < 0
	case c == ',' && b.depth == 1:
		b.elements++
	case c == ',':
		return b.depth == 0
	}
	return false
}

// lookahead reads the window without consuming it, as far as one record may reach.
type lookahead struct {
	window *window
	place  int
}

func (l *lookahead) Read(into []byte) (int, error) {
	if l.place > mapping.MaxDocumentBytes {
		return 0, errRecordBytes
	}
	if !l.window.has(l.place + 1) {
		return 0, l.window.ended
	}
	// Most records are short, and what is copied past the end of one is copied again for the next.
	count := copy(into[:min(len(into), 1024+l.place)], l.window.ahead[l.place:])
	l.place += count
	return count, nil
}
