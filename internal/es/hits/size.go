package hits

// The server builds a whole reply in memory, and cannot be asked for so many bytes. So a request for
// documents starts small, and each reply sizes the next.
const (
	// FirstSize is the most documents to ask for while nothing is known of their size.
	FirstSize = 10
	// TargetBytes is the size that replies are steered towards.
	TargetBytes = 8 << 20
	// mostGrowth keeps a few small documents from deciding for a thousand.
	mostGrowth = 10
)

// NextSize is how many documents to ask for, after asking for size and getting count in so many bytes.
func NextSize(size, count, bytes int) int {
	return min(max(TargetBytes*count/max(bytes, 1), 1), mostGrowth*size)
}

// ReplyLimit is the size at which to break off a reply and ask for less. Zero is the client's own limit.
func ReplyLimit(size int) int64 {
	if size <= 1 {
		return 0
	}
	return 4 * TargetBytes
}
