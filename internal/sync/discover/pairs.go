package discover

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/spillsort"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// Pair is what the scans of both sides have shown of one id.
type Pair struct {
	ID string
	// ItemID is set where the document's id cannot spell it.
	ItemID string
	// Same counts its documents, if both sides have the same ones byte for byte.
	Same int
	// Sighted has their routings otherwise.
	Sighted []ledger.Place
}

// Pairs reads the part's index and the other side at once, and lines them up by id through a temporary file.
// That is several times as fast as getting each record of one from the other. The other side is a copy's
// target, or else the documents that a mirror would make of its items. It calls alive between pages of those.
func Pairs(ctx context.Context, s *step.Step, alive func(items int)) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		sorter := &sharedSorter{Sorter: spillsort.Sorter{RunBytes: sortRunBytes, FileBytes: math.MaxInt}}
		defer sorter.Close()
		scans, scanning := errgroup.WithContext(ctx)
		scans.Go(func() error { return sorter.addAll(s.Cluster.Glimpses(scanning, s.Part.Index), inIndex) })
		itemIDs := map[string]string{}
		others := wanted(scanning, s, itemIDs, alive)
		if s.Target != nil {
			others = s.Target.Glimpses(scanning, s.Target.Name)
		}
		// The host is called on the caller's goroutine.
		err := sorter.addAll(others, elsewhere)
		if err != nil {
			scans.Go(func() error { return err })
		}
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
				if !yield(pairOf(group, itemIDs), nil) {
					return
				}
				group = group[:0]
			}
			group = append(group, next)
		}
		if len(group) > 0 {
			yield(pairOf(group, itemIDs), nil)
		}
	}
}

// wanted gives the documents that the part's index should have. It notes the item ids that theirs cannot spell.
func wanted(
	ctx context.Context, s *step.Step, itemIDs map[string]string, alive func(items int),
) iter.Seq2[side.Glimpse, error] {
	shape := s.Plan.Index(s.Part.Index).Shape
	return func(yield func(side.Glimpse, error) bool) {
		for page, err := range Items(ctx, s, plan.Cursor{}) {
			if err != nil {
				yield(side.Glimpse{}, err)
				return
			}
			items := lists.Keep(page.Keys, func(item mapping.Item) bool { return slices.Contains(item.Shapes, shape) })
			for _, item := range items {
				glimpse := s.Rules.Wanted(item, shape)
				if !strings.HasSuffix(item.ID, glimpse.ID) {
					itemIDs[glimpse.ID] = item.ID
				}
				if !yield(glimpse, nil) {
					return
				}
			}
			alive(len(items))
		}
	}
}

// glimpse is a sorted record: the id's length, the id, the side, the source's hash, and the routing.
type glimpse []byte

const inIndex, elsewhere = 0, 1

func (g glimpse) id() []byte      { return g[2:][:binary.BigEndian.Uint16(g)] }
func (g glimpse) side() byte      { return g[2+len(g.id())] }
func (g glimpse) content() []byte { return g[3+len(g.id()):] }
func (g glimpse) routing() string { return string(g.content()[8:]) }

type sharedSorter struct {
	spillsort.Sorter
	mu sync.Mutex
}

var errNoTemporaryFile = errors.New("a temporary file cannot be written: see that TMPDIR has room")

func (s *sharedSorter) addAll(documents iter.Seq2[side.Glimpse, error], from byte) error {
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

// pairOf is given the index's glimpses and then the other side's, each in the order of their content.
func pairOf(group []glimpse, itemIDs map[string]string) Pair {
	pair, half := Pair{ID: string(group[0].id())}, len(group)/2
	pair.ItemID = itemIDs[pair.ID]
	same := slices.EqualFunc(group[:half], group[half:], func(original, copied glimpse) bool {
		return original.side() == inIndex && copied.side() == elsewhere && bytes.Equal(original.content(), copied.content())
	})
	if same {
		pair.Same = half
	} else {
		pair.Sighted = lists.Map(group, func(g glimpse) ledger.Place { return ledger.Place{Routing: g.routing()} })
	}
	return pair
}
