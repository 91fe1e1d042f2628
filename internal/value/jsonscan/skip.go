package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// deepest is encoding/json's limit on nesting.
const deepest = 10_000

// Each function here takes the place where something begins, and gives the place after it. A negative
// result is the complement of the place where the text goes wrong.

// skipValue is one loop with no recursion, because its speed is that of a whole read or write.
func skipValue(text []byte, at int) int {
	closers := make([]byte, 0, 32)
	var closer byte // That of the innermost open array or object, or zero.
	for {
		if closer == '}' {
			if at = skipSpace(text, at); at >= len(text) || text[at] != '"' {
				return ^at
			}
			if at = skipString(text, at); at < 0 {
				return at
			}
			if at = skipSpace(text, at); at >= len(text) || text[at] != ':' {
				return ^at
			}
			at++
		}
		if at = skipSpace(text, at); at >= len(text) {
			return ^at
		}
		switch first := text[at]; first {
		case '"':
			at = skipString(text, at)
		case '{', '[':
			const toCloser = '}' - '{'
			if len(closers) == deepest {
				return ^at
			}
			if at = skipSpace(text, at+1); at >= len(text) || text[at] != first+toCloser {
				closers, closer = append(closers, closer), first+toCloser
				continue
			}
			at++
		case 't':
			at = skipWord(text, at, "true")
		case 'f':
			at = skipWord(text, at, "false")
		case 'n':
			at = skipWord(text, at, "null")
		default:
			at = skipNumber(text, at)
		}
		for ; ; at++ {
			if at < 0 || closer == 0 {
				return at
			}
			if at = skipSpace(text, at); at >= len(text) {
				return ^at
			}
			if text[at] == ',' {
				break
			}
			if text[at] != closer {
				return ^at
			}
			closers, closer = closers[:len(closers)-1], closers[len(closers)-1]
		}
		at++
	}
}

func skipSpace(text []byte, at int) int {
	for uint(at) < uint(len(text)) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

func skipWord(text []byte, at int, word string) int {
	if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
		return end
	}
	return ^at
}

// skipString looks at eight bytes at a time for a quote, a backslash or a control character.
func skipString(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at++; at < len(text); {
		if at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at : at+8])
			// Flipping one bit puts the quote just above the control characters. A borrow can mark a wrong
			// byte, but only after a right one.
			special := (((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones)) &^ word & highs
			if special == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(special) >> 3
		}
		switch c := text[at]; {
		case c == '"':
			return at + 1
		case c == '\\':
			if at = skipEscape(text, at); at < 0 {
				return at
			}
		case c < ' ':
			return ^at
		default:
			at++
		}
	}
	return ^at
}

func skipEscape(text []byte, at int) int {
	if at++; at == len(text) {
		return ^at
	}
	switch text[at] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 1
	case 'u':
		for range 4 {
			if at++; at == len(text) || !isDigit(text[at]) && (text[at]|0x20)-'a' > 'f'-'a' {
				return ^at
			}
		}
		return at + 1
	}
	return ^at
}

func skipNumber(text []byte, at int) int {
	if text[at] == '-' {
		at++
	}
	if at < len(text) && text[at] == '0' {
		at++
	} else if at = skipDigits(text, at); at < 0 {
		return at
	}
	if at < len(text) && text[at] == '.' {
		if at = skipDigits(text, at+1); at < 0 {
			return at
		}
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		if at++; at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		return skipDigits(text, at)
	}
	return at
}

// skipDigits demands at least one.
func skipDigits(text []byte, at int) int {
	end := at
	for uint(end) < uint(len(text)) && isDigit(text[end]) {
		end++
	}
	if end == at {
		return ^at
	}
	return end
}

func isDigit(c byte) bool { return c-'0' <= 9 }
