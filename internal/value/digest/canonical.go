package digest

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Canonical appends the canonical form of a value, which must be valid JSON. That form is JSON without
// white space, in which members are sorted by their canonical bytes, a number is its significant digits
// and an exponent, and a string escapes only quotes, backslashes and lone surrogates.
func Canonical(dst, value []byte) []byte {
	dst, _ = appendValue(dst, value)
	return dst
}

// skipSeparators may pass over punctuation because the text is known to be valid.
func skipSeparators(text []byte) []byte {
	for len(text) > 0 && (text[0] <= ' ' || text[0] == ',' || text[0] == ':') {
		text = text[1:]
	}
	return text
}

func appendValue(dst, text []byte) (out, rest []byte) {
	text = skipSeparators(text)
	switch text[0] {
	case '{':
		return appendObject(dst, text[1:])
	case '[':
		return appendArray(dst, text[1:])
	case '"':
		return appendString(dst, text[1:])
	case 't', 'n':
		return append(dst, text[:4]...), text[4:]
	case 'f':
		return append(dst, text[:5]...), text[5:]
	}
	end := 0
	for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}' {
		end++
	}
	return appendNumber(dst, text[:end]), text[end:]
}

func appendArray(dst, text []byte) (out, rest []byte) {
	dst = append(dst, '[')
	start := len(dst)
	for text = skipSeparators(text); text[0] != ']'; text = skipSeparators(text) {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst, text = appendValue(dst, text)
	}
	return append(dst, ']'), text[1:]
}

func appendObject(dst, text []byte) (out, rest []byte) {
	type span struct{ from, to int }
	start := len(dst)
	members := make([]span, 0, 16)
	for text = skipSeparators(text); text[0] != '}'; text = skipSeparators(text) {
		from := len(dst)
		dst, text = appendString(dst, text[1:])
		dst, text = appendValue(append(dst, ':'), text)
		members = append(members, span{from, len(dst)})
	}
	slices.SortFunc(members, func(a, b span) int { return bytes.Compare(dst[a.from:a.to], dst[b.from:b.to]) })

	// The sorted members are written after the unsorted ones, and then moved over them.
	sorted := len(dst)
	dst = append(dst, '{')
	for i, member := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, dst[member.from:member.to]...)
	}
	dst = append(dst, '}')
	return append(dst[:start], dst[sorted:]...), text[1:]
}

func appendString(dst, text []byte) (out, rest []byte) {
	dst = append(dst, '"')
	for {
		plain := 0
		for text[plain] != '"' && text[plain] != '\\' {
			plain++
		}
		dst, text = append(dst, text[:plain]...), text[plain:]
		if text[0] == '"' {
			return append(dst, '"'), text[1:]
		}
		var r rune
		switch r, text = unescape(text); {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case utf16.IsSurrogate(r):
			dst = strconv.AppendInt(append(dst, `\u`...), int64(r), 16)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// unescape reads one escape. Unlike a JSON library it keeps a lone surrogate, which a server stores.
func unescape(text []byte) (rune, []byte) {
	if text[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[bytes.IndexByte([]byte(`"\/bfnrt`), text[1])]), text[2:]
	}
	unit := func(escape []byte) rune {
		code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
		return rune(code)
	}
	first, rest := unit(text), text[6:]
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		if paired := utf16.DecodeRune(first, unit(rest)); paired != utf8.RuneError {
			return paired, rest[6:]
		}
	}
	return first, rest
}

func appendNumber(dst, number []byte) []byte {
	var (
		exponent          []byte
		shift             int64
		started, fraction bool
	)
	start := len(dst)
	for i := 0; i < len(number) && exponent == nil; i++ {
		switch char := number[i]; char {
		case '-':
			dst = append(dst, char)
		case '.':
			fraction = true
		case 'e', 'E':
			exponent = number[i+1:]
		default:
			if started = started || char != '0'; started {
				dst = append(dst, char)
			}
			if fraction {
				shift--
			}
		}
	}
	if !started {
		return append(dst[:start], '0')
	}
	for ; dst[len(dst)-1] == '0'; shift++ {
		dst = dst[:len(dst)-1]
	}
	dst = append(dst, 'e')
	if exponent == nil {
		return strconv.AppendInt(dst, shift, 10)
	}
	return appendSum(dst, exponent, shift)
}

// appendSum adds to an exponent of any length, in linear time. math/big takes seconds for a million digits.
func appendSum(dst, exponent []byte, shift int64) []byte {
	const fitsInt64 = 18
	digits := bytes.TrimLeft(exponent, "+-0")
	if len(digits) <= fitsInt64 {
		power, _ := strconv.ParseInt(string(exponent), 10, 64)
		return strconv.AppendInt(dst, power+shift, 10)
	}
	if exponent[0] == '-' {
		dst, shift = append(dst, '-'), -shift
	}
	sum := append([]byte{'0'}, digits...)
	for at := len(sum) - 1; shift != 0; at-- {
		shift += int64(sum[at] - '0')
		digit := (shift%10 + 10) % 10
		sum[at], shift = '0'+byte(digit), (shift-digit)/10
	}
	return append(dst, bytes.TrimLeft(sum, "0")...)
}
