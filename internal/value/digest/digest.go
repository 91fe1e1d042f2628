// Package digest says when two JSON values are the same value: key order, white space, escapes and
// the spelling of a number do not count. The canonical form is a stored format, since ledgers hold
// digests of it.
package digest

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"sync"
)

// Sum is the first 64 bits of a SHA-256. It is only ever compared with the digest of one other value.
type Sum uint64

// Bytes digests bytes as they are.
func Bytes(data []byte) Sum {
	sum := sha256.Sum256(data)
	return Sum(binary.BigEndian.Uint64(sum[:]))
}

// Value digests the canonical form of a value, which must be valid JSON.
func Value(value []byte) Sum {
	if value[0] == '"' && value[len(value)-1] == '"' && bytes.IndexByte(value, '\\') < 0 {
		return Bytes(value) // A string without escapes is canonical already.
	}
	buffer, _ := buffers.Get().(*[4096]byte)
	defer buffers.Put(buffer)
	return Bytes(Canonical(buffer[:0], value))
}

var buffers = sync.Pool{New: func() any { return new([4096]byte) }}

// Equal reports whether two texts are the same JSON value. Invalid JSON equals only the same bytes.
func Equal(a, b []byte) bool {
	return bytes.Equal(a, b) || json.Valid(a) && json.Valid(b) && bytes.Equal(Canonical(nil, a), Canonical(nil, b))
}

// String gives the digest as 16 hexadecimal digits.
func (s Sum) String() string { return fmt.Sprintf("%016x", uint64(s)) }
