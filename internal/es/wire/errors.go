package wire

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// TransportError is a request that got no whole reply. The server may have carried it out.
type TransportError struct {
	Operation string
	Err       error
}

func (e *TransportError) Error() string { return e.Operation + ": " + e.Err.Error() }
func (e *TransportError) Unwrap() error { return e.Err }

func transportFailure(ctx context.Context, operation string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", operation, ctx.Err())
	}
	if strings.Contains(err.Error(), failedProductCheck) {
		err = fmt.Errorf("%w: %w (go-elasticsearch's client refuses OpenSearch: pass its field Transport instead)", eserr.ErrInvalid, err)
	}
	return &TransportError{Operation: operation, Err: err}
}

// failedProductCheck is in the untyped error with which the clients of versions 8 and 9 answer for
// another server, after it has carried out the request.
const failedProductCheck = "the client noticed that the server is not Elasticsearch"

// Malformed is the error for a successful reply that cannot be parsed.
func Malformed(operation string, err error) error {
	return fmt.Errorf("%s: %w: not the JSON that the server sends: %w", operation, eserr.ErrIncomplete, err)
}

// Expect fails for a reply that lacks what the server always sends. Any JSON object decodes, and
// one from a gateway would otherwise read as "there is nothing".
func Expect(operation, what string, present bool) error {
	if present {
		return nil
	}
	return Malformed(operation, fmt.Errorf("it has no %s", what))
}

// Transient reports whether the same request could succeed later.
func Transient(err error) bool {
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok {
		switch refused.Status {
		case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	if _, ok := errors.AsType[*TransportError](err); ok {
		return !wrongAddress(err) && !errors.Is(err, eserr.ErrInvalid)
	}
	return errors.Is(err, eserr.ErrIncomplete)
}

func wrongAddress(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	lookup, failedLookup := errors.AsType[*net.DNSError](err)
	return untrusted || notTLS || failedLookup && lookup.IsNotFound
}

// Cause is an error object as the servers write it, for a request, a shard or an item.
type Cause struct {
	Type      string  `json:"type"`
	Reason    string  `json:"reason"`
	RootCause []Cause `json:"root_cause"`
	CausedBy  *Cause  `json:"caused_by"`
}

// Err turns the cause into an error that leads with the root cause.
func (c Cause) Err(operation string, status int) *eserr.ServerError {
	root := c
	if len(c.RootCause) > 0 {
		root = c.RootCause[0]
	}
	reason := root.Reason
	for inner := c.CausedBy; inner != nil; inner = inner.CausedBy {
		if !strings.Contains(reason, inner.Reason) {
			reason += ": " + inner.Reason
		}
	}
	return &eserr.ServerError{Operation: operation, Status: status, Type: root.Type, Reason: reason}
}

// refusal quotes nothing of a body that is not the server's: a proxy's page can echo credentials.
func refusal(operation string, status int, body []byte) error {
	var structured struct {
		Error Cause `json:"error"`
	}
	if json.Unmarshal(body, &structured) == nil {
		return structured.Error.Err(operation, status)
	}
	var plain struct {
		Error string `json:"error"`
	}
	_ = json.Unmarshal(body, &plain)
	return Cause{Reason: plain.Error}.Err(operation, status)
}

// Shards is the tally of shards in a reply.
type Shards struct {
	Total      int `json:"total"`
	Successful int `json:"successful"`
	Failures   []struct {
		Reason Cause `json:"reason"`
	} `json:"failures"`
}

// Check fails unless every shard answered. An unassigned shard is not counted as failed, so the
// number of failures proves nothing.
func (s Shards) Check(operation string) error {
	if s.Successful == s.Total && len(s.Failures) == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %w: %d of %d shards answered", operation, eserr.ErrIncomplete, s.Successful, s.Total)
	if len(s.Failures) > 0 {
		return fmt.Errorf("%w: %s: %s", err, s.Failures[0].Reason.Type, s.Failures[0].Reason.Reason)
	}
	return err
}
