// Package conform runs the conformance checks that hosts are given, and turns their failures into one error.
package conform

import (
	"errors"
	"fmt"
	"sync"
)

// Check is one named check. It fails through [Expect].
type Check struct {
	Name string
	// Skip says that the host lacks what is checked.
	Skip bool
	Run  func()
}

// Run makes the checks in turn, and cleans up after each. The error has a line for each that failed.
func Run(requireEmpty, cleanUp func(), checks []Check) error {
	if err := Attempt(requireEmpty); err != nil {
		return err
	}
	var failures []error
	for _, check := range checks {
		if check.Skip {
			continue
		}
		if err := Attempt(check.Run); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", check.Name, err))
		}
		// What is left over would fail the later checks for no fault of theirs.
		if err := Attempt(cleanUp); err != nil {
			return errors.Join(append(failures, fmt.Errorf("cleaning up after %s: %w", check.Name, err))...)
		}
	}
	return errors.Join(failures...)
}

// failure ends a check by a panic, so that each reads as a plain list of steps.
type failure struct{ cause error }

// Attempt returns the failure, if any, that ends run.
func Attempt(run func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case failure:
			err = recovered.cause
		default:
			panic(recovered)
		}
	}()
	run()
	return nil
}

// Expect ends the check unless the condition holds.
func Expect(holds bool, format string, values ...any) {
	if !holds {
		panic(failure{fmt.Errorf(format, values...)})
	}
}

// Succeed ends the check if a call has failed.
func Succeed(call string, err error) { Expect(err == nil, "%s: %w", call, err) }

// Together runs count calls at once, and fails as the first of them does.
func Together(count int, run func(worker int)) {
	var group sync.WaitGroup
	failures := make([]error, count)
	start := make(chan struct{})
	for worker := range count {
		group.Go(func() {
			<-start
			failures[worker] = Attempt(func() { run(worker) })
		})
	}
	close(start)
	group.Wait()
	for _, err := range failures {
		Expect(err == nil, "%w", err)
	}
}
