package mapping

import "github.com/esthread/esthread/adapter/eserr"

// invalidError matches [eserr.ErrInvalid], and adds nothing to a message that already says what is wrong.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{eserr.ErrInvalid, e.error} }

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}
