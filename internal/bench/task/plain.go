package task

import (
	"net/http"

	"golang.org/x/sync/errgroup"
)

// The best settings of the peers and the floor.
const (
	PageSize = 1000
	Workers  = 4
)

// Transport keeps its connections and asks for gzip only if the task does. Go's default is to ask.
func (t Task) Transport() *http.Transport {
	return &http.Transport{DisableCompression: !t.Compress, MaxIdleConnsPerHost: 2 * Workers}
}

// BySlice reads a slice for each shard, all at once.
func BySlice(read func(slice int, tally *Tally) error) (total Tally, err error) {
	var group errgroup.Group
	tallies := make([]Tally, Shards)
	for slice := range tallies {
		group.Go(func() error { return read(slice, &tallies[slice]) })
	}
	err = group.Wait()
	for _, tally := range tallies {
		total.Merge(tally)
	}
	return total, err
}
