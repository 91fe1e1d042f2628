// Package retry repeats a call with a doubling delay.
package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const longestDelay = time.Minute

// jitter moves each pause by up to this share, so that those who failed together come back apart.
const jitter = 0.25

// Policy says how often and how soon to try again. The zero value never does.
type Policy struct {
	// Retries is the number of tries after the first.
	Retries int
	// Delay is the first pause. Each later one is twice as long, up to a minute, give or take a quarter.
	Delay time.Duration
}

// BackOff gives the policy's pauses, for a loop that Do does not fit.
func (p Policy) BackOff() backoff.BackOff {
	doubling := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(p.Delay),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxInterval(max(longestDelay, p.Delay)),
		backoff.WithMaxElapsedTime(0),
	)
	return backoff.WithMaxRetries(doubling, uint64(max(p.Retries, 0)))
}

// Do calls try until it succeeds, fails in a way that is not transient, or runs out of retries.
// When ctx ends first, the error holds both its cause and the last failure.
func (p Policy) Do(ctx context.Context, transient func(error) bool, try func() error) error {
	var last error
	err := backoff.Retry(func() error {
		if last = try(); last != nil && !transient(last) {
			return backoff.Permanent(last)
		}
		return last
	}, backoff.WithContext(p.BackOff(), ctx))
	if err != nil && ctx.Err() != nil && transient(last) {
		return fmt.Errorf("%w, after: %w", ctx.Err(), last)
	}
	return err
}
