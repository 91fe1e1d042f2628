package sink

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/spillmap"
	"github.com/esthread/esthread/mapping/geo"
)

// idClaims remembers where each id first came from. Two documents can share an id if their index or
// routing differs, and replacing would keep only the later one.
type idClaims struct {
	// owners holds a position in indices, above a checksum of the routing.
	owners    spillmap.Map
	indices   []string
	positions map[string]uint64
}

const routingBits = 32

// claim fails a feature whose id came from another index before.
func (t *featureTarget) claim(feature geo.Feature, item Item) error {
	if !t.index.Replace || feature.ID == "" || feature.Index == "" {
		return nil
	}
	c := &t.claims
	position, known := c.positions[feature.Index]
	if !known {
		position = uint64(len(c.indices))
		c.indices, c.positions[feature.Index] = append(c.indices, feature.Index), position
	}
	claimant := position<<routingBits | uint64(crc32.ChecksumIEEE([]byte(feature.Routing)))
	owner, err := c.owners.LoadOrStore(feature.ID, claimant)
	switch {
	case err != nil:
		return fmt.Errorf("remember the ids for %q: %w", t.index.Name, err)
	case owner>>routingBits != position:
		return unfit(item, fmt.Errorf("%w: this document of %q would replace the one of %q with the same id; "+
			"write each to an index of its own, or take the ids from an attribute", eserr.ErrInvalid, feature.Index, c.indices[owner>>routingBits]))
	case owner != claimant:
		t.warn(item.Tag, fmt.Sprintf("the id %q came before with another routing; if both lead to one shard, only this document is kept", feature.ID))
	}
	return nil
}

// checkOrigin fails an update or a delete that names another index, whose ids mean other documents here. That of
// all the documents so far is no other: the input is being written under a new name.
func (t *featureTarget) checkOrigin(feature geo.Feature, item Item) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if feature.Index == "" || feature.Index == t.index.Name || slices.Equal(t.origins, []string{feature.Index}) {
		return nil
	}
	return unfit(item, fmt.Errorf(`%w: it is meant for the index %q; write it there, or take its "_index" out`, eserr.ErrInvalid, feature.Index))
}

func (t *featureTarget) forgetIDs() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claims.owners.Close()
}
