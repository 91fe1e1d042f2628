package sink

import (
	"math"
	"sync"
)

// The requests that pass before a size limit that was met again is tried once more.
const leastPatience, mostPatience = 64, 1024

// ceiling is the request size that 413 replies have taught us to stay under. It rises again, because
// a refusal can be one gateway's whim: at once the first time, and ever more seldom where it holds.
type ceiling struct {
	mu sync.Mutex
	// limit is zero until the first refusal.
	limit int
	// passed counts the requests since the last refusal, and largest is the size of the largest.
	passed, largest int
	patience        int
}

func (c *ceiling) bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit == 0 {
		return math.MaxInt
	}
	return c.limit
}

func (c *ceiling) refused(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.passed == 0:
	case size > c.largest:
		c.patience = min(max(2*c.patience, leastPatience), mostPatience)
	default:
		c.patience = 0 // A larger one has passed, so this says little.
	}
	if c.limit == 0 || size/2 < c.limit {
		c.limit = size / 2
	}
	c.passed, c.largest = 0, 0
}

func (c *ceiling) accepted(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit == 0 {
		return
	}
	c.passed, c.largest = c.passed+1, max(c.largest, size)
	if c.passed > c.patience && size > c.limit/2 {
		c.limit *= 2
	}
}
