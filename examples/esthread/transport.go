package main

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/esthread/esthread/adapter/connect"
)

// transport tells of the command's first failed connection. The library retries for up to a minute
// in silence, which looks like a hang.
type transport struct {
	*connect.Client
	app *app
}

func (t transport) Perform(request *http.Request) (*http.Response, error) {
	response, err := t.Client.Perform(request)
	if err != nil && request.Context().Err() == nil && !wrongAddress(err) {
		t.app.firstFailure.Do(func() { t.app.messagef("%v; trying again", err) })
	}
	return response, err
}

// wrongAddress is true of the failures that the library reports at once, without a retry.
func wrongAddress(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	lookup, failedLookup := errors.AsType[*net.DNSError](err)
	return untrusted || notTLS || failedLookup && lookup.IsNotFound
}
