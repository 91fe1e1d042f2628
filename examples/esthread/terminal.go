package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// asText keeps what a user or the server wrote on one line, and from steering a terminal.
func asText(text string) string { return escapeControls(text, "") }

// escapeControls writes control characters, other than the kept ones, as a JSON string would.
func escapeControls(text, kept string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		case strings.ContainsRune(kept, r) || !unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			escaped.WriteRune(r)
		case r == '\n' || r == '\r' || r == '\t':
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
		text = text[size:]
	}
	return escaped.String()
}

// screen escapes the controls that JSON allows in a string, which leaves its meaning as it is.
type screen struct {
	to io.Writer
	// split is the start of a character whose rest comes with the next write.
	split []byte
}

func (s *screen) Write(data []byte) (int, error) {
	text := string(s.split) + string(data)
	whole := 0
	for whole < len(text) && utf8.FullRuneInString(text[whole:]) {
		_, size := utf8.DecodeRuneInString(text[whole:])
		whole += size
	}
	s.split = []byte(text[whole:])
	if _, err := io.WriteString(s.to, escapeControls(text[:whole], "\n\t")); err != nil {
		return 0, err
	}
	return len(data), nil
}
