package ledger

import "context"

// CopyState is what a copy between two indices knows of its target.
type CopyState struct {
	// Making says that it is about to make the target.
	Making bool `json:"making,omitzero"`
	// Targets has the generation of each concrete index that it may write to.
	Targets []string `json:"targets,omitzero"`
	// Schema is a digest of what was given in place of the source's definition, if anything was.
	Schema string `json:"schema,omitzero"`
	// Mappings is a digest of the source's, as the target was last given them. It is empty if it has others.
	Mappings string `json:"mappings,omitzero"`
	// FinalPipeline is the source's, which the target gets with a swap.
	FinalPipeline string `json:"finalPipeline,omitzero"`
	// Writes is how many the target had had when the last run ended, if they were all the copy's own.
	Writes *int64 `json:"writes,omitzero"`
	Swap   *Swap  `json:"swap,omitzero"`
}

// Swap is stored before the source's writes are blocked, and removed once that block has been lifted.
type Swap struct {
	Alias string `json:"alias"`
	From  string `json:"from"`
	// Token is the alias without which the server refuses the swap.
	Token string `json:"token,omitzero"`
	// WasBlocked says that the block is not the copy's to lift.
	WasBlocked bool `json:"wasBlocked,omitzero"`
	Done       bool `json:"done,omitzero"`
}

// Copy returns the entry of a channel that is one.
func (s *Store) Copy(ctx context.Context) (*Cell[CopyState], error) {
	return loadCell[CopyState](ctx, s, keyCopy)
}
