// Package retry repeats a call with a doubling delay.
package retry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/esthread/esthread/adapter/esretry"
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
	// OnWait may be nil.
	OnWait func(esretry.Wait)
}

// From gives the host's policy or, if it has none, that of its older settings, in which zero means the default.
func From(given *esretry.Policy, retries int, delay, usualDelay time.Duration) Policy {
	usual := esretry.Default()
	if given == nil {
		return Policy{Retries: max(cmp.Or(retries, usual.Retries), 0), Delay: cmp.Or(delay, usualDelay)}
	}
	return Policy{Retries: given.Retries, Delay: cmp.Or(given.Delay, usual.Delay), OnWait: given.OnWait}
}

// Fault says what is wrong with a host's policy beside its older settings, if anything.
func Fault(given *esretry.Policy, retries int, delay time.Duration) string {
	switch {
	case given == nil:
		return ""
	case retries != 0 || delay != 0:
		return "Retry takes the place of Retries and RetryDelay: give only one"
	case given.Retries < 0 || given.Delay < 0:
		return "Retry has a negative number"
	}
	return ""
}

// Exported is the policy for the settings of another package.
func (p Policy) Exported() *esretry.Policy {
	return &esretry.Policy{Retries: p.Retries, Delay: p.Delay, OnWait: p.OnWait}
}

// Tell reports a pause that is about to begin.
func (p Policy) Tell(cause error, pause time.Duration) {
	if p.OnWait != nil {
		p.OnWait(esretry.Wait{Cause: cause, Pause: pause})
	}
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
	err := backoff.RetryNotify(func() error {
		if last = try(); last != nil && !transient(last) {
			return backoff.Permanent(last)
		}
		return last
	}, backoff.WithContext(p.BackOff(), ctx), p.Tell)
	if err != nil && ctx.Err() != nil && transient(last) {
		return fmt.Errorf("%w, after: %w", ctx.Err(), last)
	}
	return err
}
