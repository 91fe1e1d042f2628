// Package eserr holds the errors that callers test for, with [errors.Is] and [errors.As].
package eserr

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

var (
	// ErrInvalid marks a setting, request or value that cannot work, however often it is tried.
	ErrInvalid = errors.New("invalid input")
	// ErrUnauthorized means that the server did not accept the credentials.
	ErrUnauthorized = errors.New("credentials refused")
	// ErrForbidden means that the user lacks a privilege, or that the index is blocked.
	ErrForbidden = errors.New("forbidden")
	// ErrIndexNotFound means that a named index, alias or data stream does not exist.
	ErrIndexNotFound = errors.New("index not found")
	// ErrItemNotFound means that a store has no item with the given id.
	ErrItemNotFound = errors.New("item not found")
	// ErrIndexClosed means that an index exists but is closed.
	ErrIndexClosed = errors.New("index is closed")
	// ErrIndexChanged means that an index was replaced or altered in a way that a read under way cannot follow.
	ErrIndexChanged = errors.New("index changed")
	// ErrIncomplete means that a reply or a read lacked part of the data.
	ErrIncomplete = errors.New("incomplete reply")
	// ErrTooLarge means that a request, reply or value is past a stated limit.
	ErrTooLarge = errors.New("too large")
	// ErrConflict means that a write's condition did not hold, or that the id to create exists.
	ErrConflict = errors.New("write conflict")
	// ErrNewerFormat means that stored data was written by a later release of this library.
	ErrNewerFormat = errors.New("written by a newer release")
	// ErrBusy means that another writing operation holds the channel.
	ErrBusy = errors.New("channel is busy")
	// ErrNotFollowed means that no follower is there to answer.
	ErrNotFollowed = errors.New("nobody follows the channel")
	// ErrMassDelete means that a run held back its deletes because there were too many.
	ErrMassDelete = errors.New("mass delete refused")
	// ErrPartial means that a run finished, but some of its items failed.
	ErrPartial = errors.New("some items failed")
)

// ServerError is the server's refusal of a request, or of one item in it. It matches the sentinel
// that fits its status and type.
type ServerError struct {
	// Operation says what was asked, such as `search "ships"`.
	Operation string
	// Status is the HTTP status.
	Status int
	// Type is the server's name for the root cause, such as index_not_found_exception. It is empty
	// when the reply did not come from the server itself.
	Type string
	// Reason is the server's explanation. It can quote values of a document.
	Reason string

	_ [0]func()
}

// Error gives the operation, the status and the server's explanation.
func (e *ServerError) Error() string {
	text := fmt.Sprintf("%s: HTTP %d %s", e.Operation, e.Status, http.StatusText(e.Status))
	for _, detail := range []string{e.Type, e.Reason} {
		if detail != "" {
			text += ": " + detail
		}
	}
	if e.Status == http.StatusUnauthorized {
		text += " (check the user name and password, or the API key)"
	}
	return text
}

// Is reports whether target is the sentinel for this refusal.
func (e *ServerError) Is(target error) bool {
	switch e.Type {
	case "index_not_found_exception":
		return target == ErrIndexNotFound
	case "index_closed_exception":
		return target == ErrIndexClosed
	case "cluster_block_exception":
		// Elasticsearch 7 answers some requests for a closed index with its block.
		if strings.Contains(e.Reason, "FORBIDDEN/4/index closed") {
			return target == ErrIndexClosed
		}
	}
	switch e.Status {
	case http.StatusBadRequest:
		return target == ErrInvalid
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden
	case http.StatusConflict:
		return target == ErrConflict
	case http.StatusRequestEntityTooLarge:
		return target == ErrTooLarge
	}
	return false
}
