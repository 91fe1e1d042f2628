// Package esretry has the one policy by which readers, writers and channels try a request again.
//
// Each of their settings has a field Retry that takes it. Only a failure that can pass is tried again, such
// as a lost connection or a full queue, and only where a repeat is safe.
package esretry

import "time"

// Policy says how often and how soon a request is tried again. The zero value never does.
type Policy struct {
	// Retries is the number of tries after the first.
	Retries int
	// Delay is the first pause. Each later one is twice as long, up to a minute, give or take a quarter.
	// Zero means 500 ms.
	Delay time.Duration
	// OnWait, unless nil, is told of each pause as it begins. It can be called from several goroutines.
	OnWait func(Wait)

	_ [0]func()
}

// Default gives five retries, which outlast an outage of about 15 seconds.
func Default() *Policy { return &Policy{Retries: 5, Delay: 500 * time.Millisecond} }

// Wait is a pause before another try.
type Wait struct {
	// Cause is why the last try failed.
	Cause error
	Pause time.Duration

	_ [0]func()
}
