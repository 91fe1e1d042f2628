package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// publishedPrefix is also the version of the format: a later one would have another prefix.
	publishedPrefix = "es:"

	maxDocumentIDBytes = 512
	maxIndexNameBytes  = 255
	forbiddenInNames   = ` \/*?"<>,#:|`
)

// PublishedID is the id of the item that a channel publishes for a document: es:CHANNEL:INDEX:ID, with
// percent signs, colons and control characters in each part percent-encoded.
func PublishedID(channel string, document Locator) string {
	return publishedPrefix + escapeIDPart(channel) + ":" + escapeIDPart(document.Index) + ":" + escapeIDPart(document.ID)
}

// ParsePublishedID reverses [PublishedID]. It reports false for any id that PublishedID would not give.
func ParsePublishedID(id string) (channel string, document Locator, ok bool) {
	rest, published := strings.CutPrefix(id, publishedPrefix)
	if !published || strings.Count(rest, ":") != 2 {
		return "", Locator{}, false
	}
	parts := strings.Split(rest, ":")
	for i, escaped := range parts {
		part, err := url.PathUnescape(escaped)
		if err != nil || part == "" || escapeIDPart(part) != escaped {
			return "", Locator{}, false
		}
		parts[i] = part
	}
	return parts[0], Locator{Index: parts[1], ID: parts[2]}, true
}

func escapeIDPart(part string) string {
	needsEscape := func(r rune) bool { return r < ' ' || r == 0x7f || r == '%' || r == ':' }
	if !strings.ContainsFunc(part, needsEscape) {
		return part
	}
	const digits = "0123456789ABCDEF"
	var escaped strings.Builder
	for _, b := range []byte(part) {
		if needsEscape(rune(b)) {
			escaped.Write([]byte{'%', digits[b>>4], digits[b&15]})
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// CopyID is the _id of an item's copies: the item's id or, if a server cannot store that, "sha256:"
// and its digest.
func CopyID(itemID string) string {
	if len(itemID) <= maxDocumentIDBytes && utf8.ValidString(itemID) {
		return itemID
	}
	return "sha256:" + hexDigest(itemID)
}

// LegalIndexName turns a shape's name into one that a server takes for an index. It lowers the case,
// puts _ for white space and forbidden characters, and drops what may not come first. A name that is
// then empty or too long ends in a digest. Different shapes can give the same name.
func LegalIndexName(shape string) string {
	name := strings.TrimLeft(strings.Map(legalNameRune, shape), "_-+.")
	suffix := "-" + hexDigest(shape)[:16]
	switch {
	case name == "":
		return "shape" + suffix
	case len(name) > maxIndexNameBytes:
		return strings.ToValidUTF8(name[:maxIndexNameBytes-len(suffix)], "") + suffix
	}
	return name
}

func legalNameRune(r rune) rune {
	if unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(forbiddenInNames, r) {
		return '_'
	}
	return unicode.ToLower(r)
}

func hexDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
