package connect

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/esthread/esthread/adapter/eserr"
)

// Config says where the server is and how to sign in. White space and quotes around a value are
// dropped, except that a password loses only a final line break.
//
// Printed by fmt, log/slog or encoding/json, a Config shows no secret, so it cannot be saved that way.
type Config struct {
	// URL is a host, a host with a port, a full URL with an optional path prefix and credentials, or
	// a Cloud ID. No port means 9200, or 443 after https://. No scheme means http, or https if the
	// port is 443 or there is a certificate. Several nodes of one cluster have commas between them.
	URL string
	// CloudID names an Elastic Cloud deployment, in place of URL.
	CloudID string
	// Username and Password are for basic authentication. Either may be in the URL instead.
	Username string
	Password string
	// APIKey is the encoded key, or its two parts as id:key. It excludes a user name and password.
	APIKey string
	// CACertFile is a PEM file of the authorities to trust. Empty means the system's.
	CACertFile string
	// ClientCertFile is a PEM file with the client's certificate, and ClientKeyFile one with its key. Empty
	// means that the key is in the first.
	ClientCertFile, ClientKeyFile string
	// Sign, unless nil, is given each request as it will be sent, with its body, and can set its headers. It is
	// called from several goroutines.
	Sign func(request *http.Request, body []byte) error
	// Compress turns on gzip in both directions, which pays only on a slow network.
	Compress bool
	// ReplyTimeout is the longest wait for a reply to begin. Zero means five minutes.
	ReplyTimeout time.Duration

	_ [0]func()
}

func invalid(format string, arguments ...any) error {
	return fmt.Errorf("connect: %w: %w", eserr.ErrInvalid, fmt.Errorf(format, arguments...))
}

// unwrap drops what clings to a pasted value.
func unwrap(value string) string {
	return strings.TrimFunc(value, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`“”‘’\uFEFF\u200B", r)
	})
}

// authorization gives the header for the credentials of the configuration and of its URL together.
func (c Config) authorization(inURL *url.Userinfo) (http.Header, error) {
	urlPassword, _ := inURL.Password()
	username, err := agree("user name", unwrap(c.Username), inURL.Username())
	if err != nil {
		return nil, err
	}
	password, err := agree("password", strings.TrimRight(c.Password, "\r\n"), urlPassword)
	if err != nil {
		return nil, err
	}
	key := unwrap(c.APIKey)
	switch {
	case key != "" && username+password != "":
		return nil, invalid("give an API key or a user name and password, not both")
	case key != "":
		return keyAuthorization(key)
	case username+password == "":
		return http.Header{}, nil
	case username == "":
		return nil, invalid("there is a password but no user name")
	case password == "":
		return nil, invalid("there is a user name but no password")
	case strings.Contains(username, ":"):
		return nil, invalid("a user name cannot hold a colon")
	}
	return http.Header{"Authorization": {"Basic " + encode(username+":"+password)}}, nil
}

func agree(what, apart, inURL string) (string, error) {
	if apart == "" {
		return inURL, nil
	}
	if inURL != "" && inURL != apart {
		return "", invalid("the %s in the URL differs from the one given apart: give only one", what)
	}
	return apart, nil
}

func keyAuthorization(key string) (http.Header, error) {
	if scheme, rest, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "ApiKey") {
		key = unwrap(rest)
	}
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, invalid("the API key must be one word of ASCII: the encoded key, or id:key")
	}
	if strings.Contains(key, ":") {
		key = encode(key)
	}
	return http.Header{"Authorization": {"ApiKey " + key}}, nil
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// String gives the address and the kind of credentials.
func (c Config) String() string {
	addresses, user, err := c.addresses()
	switch {
	case err != nil:
		return "(no valid address)"
	case c.APIKey != "":
		return joined(addresses) + " with an API key"
	case c.Password != "" || user != nil:
		return joined(addresses) + " with a password"
	}
	return joined(addresses)
}

// Format prints [Config.String] for every verb.
func (c Config) Format(state fmt.State, _ rune) { _, _ = state.Write([]byte(c.String())) }

// LogValue is [Config.String].
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// MarshalJSON gives [Config.String], which is what a JSON log shows of a Config inside another value.
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.String()) }
