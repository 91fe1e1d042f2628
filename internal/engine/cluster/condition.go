package cluster

import (
	"context"
	"fmt"
	"slices"

	state "github.com/esthread/esthread/internal/sync/ledger"
)

// Write sends the writes, and reads back each one whose reply leaves doubt. It answers all of them even
// when it fails, which it does if the server or a whole index is at fault.
func (c *Cluster) Write(ctx context.Context, writes []Write) ([]Written, error) {
	written, err := c.send(ctx, slices.DeleteFunc(slices.Clone(writes), Write.unconditional))
	for i, write := range writes {
		if write.unconditional() {
			written = slices.Insert(written, i, Written{Fate: Refused, Err: refuse(write.Before.Place.Index, noSeqNo)})
		}
	}
	if err == nil {
		err = c.readBackRounded(ctx, writes, written)
	}
	return written, err
}

// unconditional reports a write that could overwrite anything. Serverless can turn an index's sequence
// numbers off without showing the setting.
func (w Write) unconditional() bool { return w.Before != nil && w.Before.Token == state.Token{} }

const noSeqNo = "its sequence numbers are off, so a write could not be conditional"

func refuse(index, reason string) error {
	return fmt.Errorf("writing to %q is refused: %s", index, reason)
}
