package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{eserr.ErrInvalid}, args...)...)
}

// frame is the text of one record, or the reason why it has none.
type frame struct {
	text []byte
	err  error
	line int
	// end is the offset in the input after the record.
	end int64
	// inCollection says that the record can only be a Feature.
	inCollection bool
}

// scanner finds where values begin and end.
type scanner struct {
	window
	decoder jsontext.Decoder
	view    lookahead
	// reach is the offset up to which broken records have been read, and overlaps is how many of
	// them in a row began before it.
	reach    int64
	overlaps int
}

// mostOverlaps bounds how often one stretch is read again. Lines that each open a bracket would
// otherwise each be read together with thousands of those after it.
const mostOverlaps = 8

func newScanner(input io.Reader, line int, offset int64) *scanner {
	return &scanner{window: window{input: input, line: line, offset: offset, recordLine: line, recordOffset: offset}}
}

// look starts a decoder at the window's beginning. Repeated keys and bad UTF-8 do not hide where a
// record ends, and are found later.
func (s *scanner) look() *jsontext.Decoder {
	s.view = lookahead{window: &s.window}
	s.decoder.Reset(&s.view, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &s.decoder
}

// take consumes what the decoder has read.
func (s *scanner) take() frame {
	length := int(s.decoder.InputOffset())
	taken := frame{text: bytes.Clone(s.ahead[:length]), line: s.line, end: s.offset + int64(length)}
	s.consume(length)
	return taken
}

func (s *scanner) value() (frame, error) {
	s.skipSpace()
	if err := s.look().SkipValue(); err != nil {
		return frame{line: s.line}, s.explain(err)
	}
	return s.take(), nil
}

func (s *scanner) explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errRecordBytes):
		return errRecordBytes
	case s.decoder.StackDepth() > mapping.MaxNesting:
		return fmt.Errorf("the record's nesting is %w: the limit is %d levels", eserr.ErrTooLarge, mapping.MaxNesting)
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return invalid("not valid JSON: the input ends before the record does")
	case !isSyntax:
		return err
	}
	if line := s.lineAt(int(syntax.ByteOffset)); line != s.line {
		return invalid("not valid JSON: on line %d, %w", line, syntax.Err)
	}
	return invalid("not valid JSON: %w", syntax.Err)
}

// stop is the error for a place that reading cannot go on from.
func (s *scanner) stop(expected string) error {
	if s.skipSpace() == endOfInput {
		return cmp.Or(s.failure(), fmt.Errorf("line %d: %w", s.line, invalid("not valid JSON: the input ends where %s should be", expected)))
	}
	return fmt.Errorf("line %d: %w", s.line, invalid("not valid JSON: %q stands where %s should be", s.ahead[0], expected))
}

// elements reads the array that comes next. A broken element fails alone if its brackets match.
func (s *scanner) elements(each func(frame) error) error {
	if !s.accept('[') {
		return s.stop("an array")
	}
	if s.accept(']') {
		return nil
	}
	for more := true; more; more = s.accept(',') {
		if s.skipSpace() == ']' {
			return s.stop("a record, after a comma,")
		}
		s.beginRecord()
		element, err := s.value()
		if err != nil {
			if whole, _ := s.copyValue(io.Discard, false); !whole {
				return cmp.Or(s.failure(), fmt.Errorf("line %d: %w", element.line, err))
			}
			element.err, element.end = err, s.offset
		}
		if err := each(element); err != nil {
			return err
		}
	}
	if !s.accept(']') {
		return s.stop(`"," or "]"`)
	}
	return nil
}

// topLevel reads the next value outside any array. It consumes nothing of a FeatureCollection, which
// can be of any size, unless that is to be read whole.
func (s *scanner) topLevel(whole bool) (next frame, isCollection bool) {
	var err error
	if whole {
		err = s.look().SkipValue()
	} else {
		isCollection, err = skipUnlessCollection(s.look())
	}
	if isCollection {
		return frame{}, true
	}
	if err != nil {
		return s.skipBroken(s.explain(err)), false
	}
	after, _ := s.peekPast(int(s.decoder.InputOffset()), " \t\r")
	if after != endOfInput && !strings.ContainsRune("\n{\x1e", rune(after)) {
		return s.skipBroken(invalid("not valid JSON: %q follows the value; JSON lines have one object on each line", rune(after))), false
	}
	return s.take(), false
}

// skipBroken drops a line, or all the lines of a record that is indented.
func (s *scanner) skipBroken(err error) frame {
	broken := frame{err: err, line: s.line}
	if s.overlaps++; s.offset >= s.reach {
		s.overlaps = 0
	}
	read := s.decoder.InputOffset()
	s.reach = max(s.reach, s.offset+read)
	if lastLine := s.lineAt(int(read)); s.overlaps >= mostOverlaps && lastLine > s.line {
		s.consume(int(read))
		s.skipLine()
		broken.err, broken.end = skippedTo(lastLine, err), s.offset
		return broken
	}
	opensObject := s.ahead[0] == '{'
	last := s.skipLine()
	next, place := s.peekPast(0, " \t\r\n")
	if opensObject && next != endOfInput && (next == '"' || last == '{' && next != '{' || last == '[' && place > 0) {
		lastLine := s.line
		for s.has(1) && (s.ahead[0] != '{' || strings.ContainsRune("[,:", rune(last))) {
			lastLine = s.line
			last = cmp.Or(s.skipLine(), last)
		}
		broken.err = skippedTo(lastLine, err)
	}
	broken.end = s.offset
	return broken
}

func skippedTo(line int, err error) error {
	return fmt.Errorf("%w (skipped to the end of line %d)", err, line)
}
