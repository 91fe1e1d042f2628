package discover

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/spillsort"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
)

// Pair is what the scans of two indices have shown of one id.
type Pair struct {
	ID string
	// Same counts its documents, if both sides have the same ones byte for byte.
	Same int
	// Sighted has their routings otherwise.
	Sighted []ledger.Place
}

// Pairs reads a copy's source and target side by side, and lines them up by id through a temporary file.
// That is several times as fast as getting each document of one from the other.
func Pairs(ctx context.Context, s *step.Step) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		sorter := &sharedSorter{Sorter: spillsort.Sorter{RunBytes: sortRunBytes, FileBytes: math.MaxInt}}
		defer sorter.Close()
		scans, scanning := errgroup.WithContext(ctx)
		scans.Go(func() error { return sorter.addAll(scanning, s.Cluster, s.Part.Index, inSource) })
		scans.Go(func() error { return sorter.addAll(scanning, s.Target.Cluster, s.Target.Name, inTarget) })
		if err := scans.Wait(); err != nil {
			yield(Pair{}, err)
			return
		}
		var group []glimpse
		for record, err := range sorter.Drain() {
			if err != nil {
				yield(Pair{}, err)
				return
			}
			next := glimpse(record)
			if len(group) > 0 && !bytes.Equal(next.id(), group[0].id()) {
				if !yield(pairOf(group), nil) {
					return
				}
				group = group[:0]
			}
			group = append(group, next)
		}
		if len(group) > 0 {
			yield(pairOf(group), nil)
		}
	}
}

// glimpse is a sorted record: the id's length, the id, the side, the source's hash, and the routing.
type glimpse []byte

const inSource, inTarget = 0, 1

func (g glimpse) id() []byte      { return g[2:][:binary.BigEndian.Uint16(g)] }
func (g glimpse) side() byte      { return g[2+len(g.id())] }
func (g glimpse) content() []byte { return g[3+len(g.id()):] }
func (g glimpse) routing() string { return string(g.content()[8:]) }

type sharedSorter struct {
	spillsort.Sorter
	mu sync.Mutex
}

var errNoTemporaryFile = errors.New("a temporary file cannot be written: see that TMPDIR has room")

func (s *sharedSorter) addAll(ctx context.Context, cluster *side.Cluster, index string, from byte) error {
	documents, err := cluster.Glimpses(ctx, index)
	if err != nil {
		return err
	}
	var record []byte
	for seen, err := range documents {
		if err != nil {
			return err
		}
		record = append(binary.BigEndian.AppendUint16(record[:0], uint16(len(seen.ID))), seen.ID...)
		record = append(binary.BigEndian.AppendUint64(append(record, from), seen.Hash), seen.Routing...)
		s.mu.Lock()
		room := s.Add(record)
		s.mu.Unlock()
		if !room {
			return errNoTemporaryFile
		}
	}
	return nil
}

// pairOf is given the source's glimpses and then the target's, each in the order of their content.
func pairOf(group []glimpse) Pair {
	pair, half := Pair{ID: string(group[0].id())}, len(group)/2
	same := slices.EqualFunc(group[:half], group[half:], func(original, copied glimpse) bool {
		return original.side() == inSource && copied.side() == inTarget && bytes.Equal(original.content(), copied.content())
	})
	if same {
		pair.Same = half
	} else {
		pair.Sighted = lists.Map(group, func(g glimpse) ledger.Place { return ledger.Place{Routing: g.routing()} })
	}
	return pair
}
