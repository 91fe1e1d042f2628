// Package files has the plumbing of every reader of a user's file.
package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/esthread/esthread/adapter/eserr"
)

// DumpKey is the first member of a dump's first line, and holds the version of its format.
const DumpKey = "esthreadDump"

// Text gives a file that may be gzipped as UTF-8. Without a byte order mark its bytes pass unchanged, for a
// parser to name the line of a bad one.
func Text(input io.Reader) io.Reader { return TextIn(input, encoding.Nop) }

// TextIn is [Text] for a file that is in some encoding, unless it has a byte order mark.
func TextIn(input io.Reader, usual encoding.Encoding) io.Reader {
	return transform.NewReader(Unpacked(input), unicode.BOMOverride(usual.NewDecoder()))
}

// Unpacked takes gzip off, if the input has it. It reads nothing until it is read.
func Unpacked(input io.Reader) io.Reader {
	return &unpacker{packed: bufio.NewReaderSize(input, 64<<10)}
}

type unpacker struct {
	packed *bufio.Reader
	plain  io.Reader
}

func (u *unpacker) Read(into []byte) (count int, err error) {
	if u.plain == nil {
		magic, err := u.packed.Peek(2)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case !bytes.Equal(magic, []byte{0x1f, 0x8b}):
			u.plain = u.packed
		default:
			unzipped, err := gzip.NewReader(u.packed)
			if err != nil {
				return 0, explain(err)
			}
			u.plain = unzipped
		}
	}
	if count, err = u.plain.Read(into); u.plain != u.packed {
		err = explain(err)
	}
	return count, err
}

func explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: the gzip file is cut short", eserr.ErrInvalid)
	case errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader):
		return fmt.Errorf("%w: the file is damaged: %w", eserr.ErrInvalid, err)
	}
	return err
}
