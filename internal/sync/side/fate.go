package side

// Fate is what became of a write, to either side.
type Fate int

// The fates. Zero is that of a record for which nothing was sent.
const (
	// Applied means that the side now holds what was written.
	Applied Fate = iota + 1
	// Lost means that it holds something else, and that the write may have landed before that.
	Lost
	// Refused means that nothing was written.
	Refused
	// Raced means that it was plainly refused, because someone else had written first.
	Raced
)

// Open reports whether the record has to be decided again.
func (f Fate) Open() bool { return f == Lost || f == Raced }
