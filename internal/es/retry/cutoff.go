package retry

import (
	"context"
	"time"
)

type cutoffKey struct{}

// WithCutoff ends the retries of those who use [Wait] at that time. Unlike a deadline, it lets a try
// that is under way finish.
func WithCutoff(ctx context.Context, cutoff time.Time) context.Context {
	return context.WithValue(ctx, cutoffKey{}, cutoff)
}

// Wait pauses for the delay, or until ctx ends. It reports false, at the cutoff, if that comes first.
func Wait(ctx context.Context, delay time.Duration) (inTime bool) {
	inTime = true
	if cutoff, set := ctx.Value(cutoffKey{}).(time.Time); set && time.Until(cutoff) < delay {
		delay, inTime = time.Until(cutoff), false
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return inTime
}
