// Package jsonscan checks and walks JSON in memory without copying it. It accepts just what
// encoding/json does. Passing over documents is most of a client's work, and this does it faster than
// the general decoders.
package jsonscan

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/go-faster/jx"
)

// Valid reports whether text is one JSON value.
func Valid(text []byte) bool {
	end := skipValue(text, 0)
	return end >= 0 && skipSpace(text, end) == len(text)
}

// Cursor is a place in a text. Each method reads one value; after an error the place is undefined.
type Cursor struct {
	text []byte
	at   int
}

// NewCursor starts at the beginning of text.
func NewCursor(text []byte) Cursor { return Cursor{text: text} }

func (c *Cursor) unexpected() error {
	if c.at >= len(c.text) {
		return io.ErrUnexpectedEOF
	}
	return fmt.Errorf("unexpected %q at byte %d", c.text[c.at], c.at)
}

// sees moves to the next token, and reports whether it begins with the byte.
func (c *Cursor) sees(first byte) bool {
	c.at = skipSpace(c.text, c.at)
	return c.at < len(c.text) && c.text[c.at] == first
}

func (c *Cursor) takes(token byte) bool {
	found := c.sees(token)
	if found {
		c.at++
	}
	return found
}

// through gives the text up to the result of a skip. Appending to it cannot reach into what follows.
func (c *Cursor) through(end int) ([]byte, error) {
	if end < 0 {
		c.at = ^end
		return nil, c.unexpected()
	}
	value := c.text[c.at:end:end]
	c.at = end
	return value, nil
}

// End fails unless only white space is left.
func (c *Cursor) End() error {
	if c.at = skipSpace(c.text, c.at); c.at < len(c.text) {
		return c.unexpected()
	}
	return nil
}

// Raw gives a value of any kind as it is written.
func (c *Cursor) Raw() ([]byte, error) {
	c.at = skipSpace(c.text, c.at)
	return c.through(skipValue(c.text, c.at))
}

// Skip passes over a value.
func (c *Cursor) Skip() error {
	_, err := c.Raw()
	return err
}

// Null reports whether the value is null, and reads it only then.
func (c *Cursor) Null() bool {
	if !c.sees('n') || skipWord(c.text, c.at, "null") < 0 {
		return false
	}
	c.at += len("null")
	return true
}

// Text gives a string's content, which lies within the text unless it had an escape.
func (c *Cursor) Text() ([]byte, error) {
	if !c.sees('"') {
		return nil, c.unexpected()
	}
	quoted, err := c.through(skipString(c.text, c.at))
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(quoted, '\\') >= 0:
		return jx.DecodeBytes(quoted).StrAppend(nil)
	}
	return quoted[1 : len(quoted)-1], nil
}

// Int64 reads a whole number.
func (c *Cursor) Int64() (int64, error) {
	if c.at = skipSpace(c.text, c.at); c.at == len(c.text) {
		return 0, c.unexpected()
	}
	digits, err := c.through(skipNumber(c.text, c.at))
	if err != nil {
		return 0, err
	}
	number, err := strconv.Atoi(string(digits))
	if err != nil { // Atoi is quicker, but an int can have 32 bits.
		return strconv.ParseInt(string(digits), 10, 64)
	}
	return int64(number), nil
}

// Bool reads true or false.
func (c *Cursor) Bool() (bool, error) {
	value := c.sees('t')
	_, err := c.through(skipWord(c.text, c.at, strconv.FormatBool(value)))
	return value, err
}

// Array calls element for each one, which must read it.
func (c *Cursor) Array(element func() error) error {
	if !c.takes('[') {
		return c.unexpected()
	}
	for first := true; !c.takes(']'); first = false {
		if !first && !c.takes(',') {
			return c.unexpected()
		}
		if err := element(); err != nil {
			return err
		}
	}
	return nil
}

// Object calls member for each one, which must read its value.
func (c *Cursor) Object(member func(key []byte) error) error {
	if !c.takes('{') {
		return c.unexpected()
	}
	for first := true; !c.takes('}'); first = false {
		if !first && !c.takes(',') {
			return c.unexpected()
		}
		key, err := c.Text()
		if err != nil {
			return err
		}
		if !c.takes(':') {
			return c.unexpected()
		}
		if err := member(key); err != nil {
			return err
		}
	}
	return nil
}
