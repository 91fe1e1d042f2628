package task

import (
	"net/http"
	"slices"
	"strings"
)

// Requests counts those that went to the cluster.
type Requests struct {
	All, Writes, Refreshes int
	// Stats are those that a follower sends by the clock, to notice the writes of others.
	Stats int
}

// Add counts a request. Whatever is not known to be a read is a write.
func (r *Requests) Add(request *http.Request) {
	path := strings.Split(request.URL.Path, "/")
	has := func(endpoint string) bool { return slices.Contains(path, endpoint) }
	query := request.URL.Query()
	r.All++
	if has("_refresh") || query.Has("refresh") && query.Get("refresh") != "false" {
		r.Refreshes++
	}
	if has("_stats") {
		r.Stats++
	}
	isRead := request.Method == http.MethodGet || request.Method == http.MethodHead || has("_mget") || has("_search") || has("_count")
	if !isRead {
		r.Writes++
	}
}

// Since gives those after an earlier count.
func (r Requests) Since(earlier Requests) Requests {
	return Requests{r.All - earlier.All, r.Writes - earlier.Writes, r.Refreshes - earlier.Refreshes, r.Stats - earlier.Stats}
}
