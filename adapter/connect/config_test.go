package connect_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
)

const secret = "hunter2"

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func ExampleNew() {
	client, err := connect.New(connect.Config{URL: "https://reader:secret@search.example/es/"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	fmt.Println(client.URL())
	// Output: https://search.example:443/es
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"localhost":                      "http://localhost:9200",
		"host:12345":                     "http://host:12345",
		"host:443":                       "https://host:443",
		"host:":                          "http://host:9200",
		"my_host/es":                     "http://my_host:9200/es",
		"http:9201":                      "http://http:9201",
		"10.0.0.1":                       "http://10.0.0.1:9200",
		"http://host":                    "http://host:9200",
		"http://host:443":                "http://host:443",
		"HTTPS://host/":                  "https://host:443",
		"https://host:9243//a%2Fb/c//":   "https://host:9243/a%2Fb/c",
		"::1":                            "http://[::1]:9200",
		"[::1]":                          "http://[::1]:9200",
		"https://[2001:db8::1]:1/es":     "https://[2001:db8::1]:1/es",
		"http://[fe80::1%25eth0]":        "http://[fe80::1%25eth0]:9200",
		"\t\"http://host:1\" \r\n":       "http://host:1",
		"\uFEFF“host”\u00a0":             "http://host:9200",
		"'user:p@ss#?@host'":             "http://host:9200",
		"prod:" + encode("c.io$es$kb"):   "https://es.c.io:443",
		"a:b:" + encode("c.io:9243$es$"): "https://es.c.io:9243",
		encode("c.io:9243$es:9244$kb"):   "https://es.c.io:9244",
	} {
		client, err := connect.New(connect.Config{URL: text})
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, client.URL(), text)
		}
	}
	client, err := connect.New(connect.Config{CloudID: " prod:" + encode("c.io$es$kb") + "\n"})
	require.NoError(t, err)
	require.Equal(t, "https://es.c.io:443", client.URL())
}

func TestBadSettingsNameTheCauseAndNoSecret(t *testing.T) {
	for _, test := range []struct {
		config connect.Config
		cause  string
	}{
		{connect.Config{URL: ` "" `}, "no URL"},
		{connect.Config{URL: "ftp://u:hunter2@host"}, "http:// or https://"},
		{connect.Config{URL: "http:/u:hunter2@host"}, "http:// or https://"},
		{connect.Config{URL: "http//host"}, "http:// or https://"},
		{connect.Config{URL: "http://"}, "host"},
		{connect.Config{URL: "http://u:hunter2@"}, "host"},
		{connect.Config{URL: "my host"}, "host"},
		{connect.Config{URL: "[::1"}, "host"},
		{connect.Config{URL: "http://u:hunter2"}, "port"},
		{connect.Config{URL: "host:0"}, "port"},
		{connect.Config{URL: "host:65536"}, "port"},
		{connect.Config{URL: "http://u:12/hunter2@host"}, "%2F"},
		{connect.Config{URL: "http://u:hunter2%@host"}, "%25"},
		{connect.Config{URL: "http://host/?key=hunter2"}, "query"},
		{connect.Config{URL: "http://host/%zz"}, "path"},
		{connect.Config{URL: "http://u:hunter2@a,https://b"}, "only some of the addresses are https"},
		{connect.Config{URL: "http://u:hunter2@a,http://v:x@b"}, "different credentials"},
		{connect.Config{URL: "http://a/x,http://b"}, "different paths"},
		{connect.Config{URL: "a:1,http://u:hunter2@http://b"}, "more than one"},
		{connect.Config{URL: "a", ClientKeyFile: "key.pem"}, "no client certificate"},
		{connect.Config{URL: "host", CloudID: "x"}, "not both"},
		{connect.Config{CloudID: "prod:hunter2"}, "Cloud ID is damaged"},
		{connect.Config{URL: "host", Password: secret}, "no user name"},
		{connect.Config{URL: "hunter2@host"}, "no password"},
		{connect.Config{URL: "host", Username: "u:hunter2", Password: "x"}, "colon"},
		{connect.Config{URL: "u:hunter2@host", Password: "other"}, "differs"},
		{connect.Config{URL: "u:hunter2@host", APIKey: secret}, "not both"},
		{connect.Config{URL: "host", APIKey: "hunter2\nhunter2"}, "one word"},
		{connect.Config{URL: "host", CACertFile: "absent.pem"}, "absent.pem"},
		{connect.Config{URL: "host", CACertFile: "config_test.go"}, "no certificate"},
		{connect.Config{URL: "host", ReplyTimeout: -1}, "negative"},
	} {
		_, err := connect.New(test.config)
		require.ErrorIs(t, err, eserr.ErrInvalid, test.cause)
		assert.ErrorContains(t, err, test.cause)
		assert.NotContains(t, printed(err, test.config), secret)
	}
}

// printed is the values in every form that a host might log them in.
func printed(values ...any) string {
	var out bytes.Buffer
	for _, value := range values {
		for _, form := range []any{value, struct{ Inside any }{value}} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
				fmt.Fprintf(&out, verb, form)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", form)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", form)
		}
	}
	return out.String()
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	for _, config := range []connect.Config{
		{URL: "https://u:hunter2@host"},
		{URL: "host", Username: "u", Password: secret},
		{URL: "host", APIKey: secret},
	} {
		client, err := connect.New(config)
		require.NoError(t, err)
		text := printed(config, &config, client, *client)
		require.Contains(t, text, "://host:")
		require.NotContains(t, text, secret)
		require.NotContains(t, text, encode("u:"+secret))
	}
}
