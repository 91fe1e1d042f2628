package ledger

import (
	"context"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

// Channel is the settings that a channel's records depend on. Its version is that of the whole ledger.
type Channel struct {
	Mirror         bool   `json:"mirror"`
	ControlIndex   string `json:"controlIndex"`
	RelationsIndex string `json:"relationsIndex"`
	// Dropping says that the entries are being removed, and no longer agree with each other.
	Dropping bool `json:"dropping,omitzero"`
}

// Channel returns the channel's own entry.
func (s *Store) Channel(ctx context.Context) (*Cell[Channel], error) {
	return loadCell[Channel](ctx, s, keyChannel)
}

// Checkpoint is how far both sides have been read. Whatever lies before it is in sync, or has an
// unsettled record.
type Checkpoint struct {
	// Settings is a digest of the channel's settings.
	Settings digest.Sum `json:"settings,string"`
	// Control is the generation of the control index, or zero if there was none.
	Control digest.Sum                   `json:"control,string"`
	Feed    string                       `json:"feed"`
	Indices map[string]source.Checkpoint `json:"indices"`
	// Run is the run that saved the checkpoint. All that it wrote to the thread is in the ledger.
	Run string `json:"run"`
	// Reached is the feed's position when that run ended, if it recorded anything. See [Witness].
	Reached string `json:"reached,omitzero"`
	// Behind says that the run wrote to an index past its mark here.
	Behind bool `json:"behind,omitzero"`
	// Unfinished says that nothing is known to have been read. Indices then only tells later runs whether
	// a history has broken since.
	Unfinished bool `json:"unfinished,omitzero"`
}

// Checkpoint returns the checkpoint that publish and refresh share.
func (s *Store) Checkpoint(ctx context.Context) (*Cell[Checkpoint], error) {
	return loadCell[Checkpoint](ctx, s, keyCheckpoint)
}

// CopyIndex is an index that holds copies, and the shape that it belongs to, if that is known.
type CopyIndex struct {
	Index string `json:"index"`
	Shape string `json:"shape,omitzero"`
}

// CopyIndices returns every index that the channel has used for copies.
func (s *Store) CopyIndices(ctx context.Context) ([]*Cell[CopyIndex], error) {
	return allCells[CopyIndex](ctx, s, keysCopyIndex)
}

// CopyIndex returns the entry of one index.
func (s *Store) CopyIndex(ctx context.Context, index string) (*Cell[CopyIndex], error) {
	return loadCell[CopyIndex](ctx, s, keysCopyIndex+keyPart(index))
}

// Queue has tx note that items wait for a look: because the feed named them, or because they could not be
// given a document.
func (s *Store) Queue(ctx context.Context, tx *Tx, ids []string) error {
	ids = lists.SortedDistinct(ids)
	cells, err := loadCells[string](ctx, s, lists.Map(ids, func(id string) string {
		return s.prefix + keysItem + keyPart(id)
	}))
	for i, cell := range cells {
		cell.Set(tx, ids[i])
	}
	return err
}

// ScanQueuedItems returns a page of the ids that wait for a look.
func (s *Store) ScanQueuedItems(ctx context.Context, page Page) ([]*Cell[string], error) {
	return scanCells[string](ctx, s, keysItem, page)
}

// AnyLeft reports whether some record or item waits for a look.
func (s *Store) AnyLeft(ctx context.Context) (bool, error) {
	for _, kind := range []string{keysUnsettled, keysItem} {
		if entries, err := s.scan(ctx, kind, Page{Limit: 1}); err != nil || len(entries) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
