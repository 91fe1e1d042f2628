package temporal

import (
	"context"
	"errors"
	"slices"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/esthread/esthread/adapter/eserr"
)

// kind is all that Temporal is told of an error, whose own text can quote a document or a secret.
type kind struct {
	// name is the type of the application error.
	name    string
	message string
	matches []error
	// passing says that another attempt may succeed.
	passing bool
}

const seeWorkers = "; the workers' log has the cause"

func lasting(name string, sentinel error) kind {
	return kind{name: name, message: sentinel.Error() + seeWorkers, matches: []error{sentinel}}
}

var (
	massDelete = kind{
		name: "MassDelete", message: "mass delete refused; if it is intended, set AllowMassDelete",
		matches: []error{eserr.ErrMassDelete, eserr.ErrPartial},
	}
	partial    = lasting("Partial", eserr.ErrPartial)
	busy       = lasting("Busy", eserr.ErrBusy)
	invalid    = lasting("Invalid", eserr.ErrInvalid)
	leaseLost  = kind{name: busy.name, message: "the run's lease expired, and another run has taken over"}
	canceled   = kind{name: "Canceled", message: "the workflow was canceled", matches: []error{context.Canceled}}
	workerLost = kind{name: "WorkerLost", message: "the worker stopped or was lost", passing: true}
	failed     = kind{name: "Failed", message: "a step failed" + seeWorkers, passing: true}

	// recognised is in the order in which an error is tested.
	recognised = []kind{
		massDelete, partial, busy,
		lasting("Unauthorized", eserr.ErrUnauthorized),
		lasting("Forbidden", eserr.ErrForbidden),
		lasting("IndexNotFound", eserr.ErrIndexNotFound),
		lasting("IndexClosed", eserr.ErrIndexClosed),
		lasting("IndexChanged", eserr.ErrIndexChanged),
		lasting("NewerFormat", eserr.ErrNewerFormat),
		lasting("TooLarge", eserr.ErrTooLarge),
		invalid,
		{name: "Incomplete", message: eserr.ErrIncomplete.Error() + seeWorkers, matches: []error{eserr.ErrIncomplete}, passing: true},
	}
)

// refusal is an error about the request alone, which the history already holds. Its text may go there.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// kindOf sorts an error of the engine's.
func kindOf(err error) kind {
	for _, k := range recognised {
		if errors.Is(err, k.matches[0]) {
			if _, harmless := errors.AsType[refusal](err); harmless {
				k.message = err.Error()
			}
			return k
		}
	}
	return failed
}

func kindNamed(name, message string) kind {
	k := failed
	all := append([]kind{canceled, workerLost}, recognised...)
	if at := slices.IndexFunc(all, func(k kind) bool { return k.name == name }); at >= 0 {
		k = all[at]
	}
	k.message = message
	return k
}

// kindReceived sorts the error of an activity or of a workflow.
func kindReceived(err error) kind {
	// A timeout has the failure of an earlier attempt as its cause.
	switch application, ok := errors.AsType[*sdk.ApplicationError](err); {
	case sdk.IsCanceledError(err):
		return canceled
	case sdk.IsTimeoutError(err):
		return workerLost
	case ok:
		return kindNamed(application.Type(), application.Message())
	}
	return failed
}

func (k kind) failure(details ...any) error {
	if k.name == canceled.name {
		return sdk.NewCanceledError(details...)
	}
	options := sdk.ApplicationErrorOptions{NonRetryable: !k.passing, Details: details}
	if k.name == workerLost.name && len(details) == 0 {
		options.Category = sdk.ApplicationErrorCategoryBenign // Or every clean stop would be logged as an error.
	}
	return sdk.NewApplicationErrorWithOptions(k.message, k.name, options)
}

func (k kind) isPartial() bool { return k.name == partial.name || k.name == massDelete.name }

// kindError matches the errors of package eserr that the original did.
type kindError struct{ kind }

func (e kindError) Error() string   { return e.message }
func (e kindError) Unwrap() []error { return e.matches }
