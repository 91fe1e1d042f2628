package ledger

import (
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
)

// verdicts are the errors that say how a run has ended.
var verdicts = []error{eserr.ErrPartial, eserr.ErrMassDelete, eserr.ErrBusy}

// FromHost keeps a host's error from passing for the run's verdict, as one would that the host got from
// another run. It matches whatever else it did.
func FromHost(err error) error {
	if slices.ContainsFunc(verdicts, func(verdict error) bool { return errors.Is(err, verdict) }) {
		return hostError{err}
	}
	return err
}

type hostError struct{ error }

func (e hostError) Is(target error) bool {
	return !slices.Contains(verdicts, target) && errors.Is(e.error, target)
}

func (e hostError) As(target any) bool { return errors.As(e.error, target) }
