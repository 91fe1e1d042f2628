package task

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// Order is what the benchmark asks of a running follower, as JSON on its standard input. The zero value asks only
// for the [Answer].
type Order struct {
	// Await delays the answer.
	Await Event
	// Profile, if set, begins the paths of profiles that last until the next order with EndProfile.
	Profile    string
	EndProfile bool
}

// Event is something that a follower can wait for.
type Event string

const (
	// CaughtUp is when all that was committed before the order is indexed.
	CaughtUp Event = "caught up"
	// Repaired is when the follower has compared everything since it started.
	Repaired Event = "repaired"
)

// Answer is what a follower has cost since it started.
type Answer struct {
	CPU      time.Duration
	Requests Requests
}

// Obey answers orders until standard input closes, which also happens if the benchmark dies.
func Obey(await func(Event) error, requests func() Requests) error {
	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var endProfile func() error
	for {
		var order Order
		err := orders.Decode(&order)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case order.Profile != "":
			endProfile, err = startProfiles(order.Profile)
		case order.EndProfile && endProfile != nil:
			err, endProfile = endProfile(), nil
		case order.Await != "":
			err = await(order.Await)
		}
		var used syscall.Rusage
		if err := errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &used)); err != nil {
			return err
		}
		if err := answers.Encode(Answer{time.Duration(used.Utime.Nano() + used.Stime.Nano()), requests()}); err != nil {
			return err
		}
	}
}
