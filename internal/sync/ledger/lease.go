package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
)

var errLeaseLost = fmt.Errorf("%w: this run's lease expired, and another run has taken over", eserr.ErrBusy)

// Follow is the operation of a lease that a follower holds.
const Follow = "follow"

// Lease says who may write.
type Lease struct {
	Run       string    `json:"run"`
	Operation string    `json:"operation"`
	Expires   time.Time `json:"expires"`
	// Process tells people where the holder runs.
	Process string `json:"process,omitzero"`
}

var thisProcess = sync.OnceValue(func() string {
	host, _ := os.Hostname() // The number alone still helps.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
})

// Holder gives the lease, and the zero one if nobody has it or it has expired.
func (s *Store) Holder(ctx context.Context) (Lease, error) {
	held, err := loadCell[Lease](ctx, s, keyLease)
	if err != nil || time.Until(held.Value.Expires) <= 0 {
		return Lease{}, err
	}
	return held.Value, nil
}

func (l Lease) busy() error {
	left := time.Until(l.Expires).Truncate(time.Second) + time.Second
	if l.Operation == Follow {
		return fmt.Errorf("%w: %s follows the channel; set Wait to be given a turn", eserr.ErrBusy, l.Process)
	}
	return fmt.Errorf("%w: a %s is running; if it was killed, try again in %s", eserr.ErrBusy, l.Operation, left)
}

// Acquire gives a run the channel's lease, unless another run holds it. The lease says who may start;
// the fence, which changes only with the holder, guards every commit.
func (s *Store) Acquire(ctx context.Context, run, operation string, duration time.Duration) error {
	// The fence is read first: a run that takes over after this read makes the commit fail.
	fence, err := s.load(ctx, []string{s.prefix + keyFence})
	if err != nil {
		return err
	}
	held, err := loadCell[Lease](ctx, s, keyLease)
	if err != nil {
		return err
	}
	if time.Until(held.Value.Expires) > 0 {
		return held.Value.busy()
	}
	tx := s.Begin()
	held.Set(tx, Lease{Run: run, Operation: operation, Expires: time.Now().Add(duration).UTC(), Process: thisProcess()})
	tx.swap(s.prefix+keyFence, fence[0], fenceValue(run))
	err = tx.Commit(ctx)
	if errors.Is(err, ErrContended) {
		return fmt.Errorf("%w: another operation has just started", eserr.ErrBusy)
	}
	return err
}

// Renew extends the lease of a fenced store's run.
func (s *Store) Renew(ctx context.Context, duration time.Duration) error {
	held, err := loadCell[Lease](ctx, s, keyLease)
	if err != nil {
		return err
	}
	renewed := held.Value
	renewed.Expires = time.Now().Add(duration).UTC()
	tx := s.Begin()
	held.Set(tx, renewed)
	return tx.Commit(ctx)
}

// CheckFence fails if a fenced store's run has lost the lease.
func (s *Store) CheckFence(ctx context.Context) error {
	fence, err := s.load(ctx, []string{s.prefix + keyFence})
	if err == nil && !bytes.Equal(fence[0], s.fence) {
		return errLeaseLost
	}
	return err
}

// Release gives up the lease of a fenced store's run, and lifts its fence.
func (s *Store) Release(ctx context.Context) error {
	held, err := loadCell[Lease](ctx, s, keyLease)
	if err != nil {
		return err
	}
	tx := (&Store{ledger: s.ledger, prefix: s.prefix}).Begin()
	held.Delete(tx)
	tx.swap(s.prefix+keyFence, s.fence, nil)
	err = tx.Commit(ctx)
	if errors.Is(err, ErrContended) {
		return errLeaseLost
	}
	return err
}
