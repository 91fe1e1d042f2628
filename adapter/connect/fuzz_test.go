package connect

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAnAddressIsAURLThatReadsBack(f *testing.F) {
	for _, seed := range []string{"localhost", " 'https://u:p%2F@es.example:443/a%2Fb/' ", "[fe80::1%25eth0]:9201", "::1", "a,b:1", "name:ZXMuZXhhbXBsZTo5MjQzJGFiYyRkZWY=", "http:/x", "bücher.example/ä b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		addresses, _, _ := Config{URL: text}.addresses()
		for _, address := range addresses {
			parsed, err := url.Parse(address.String())
			require.NoError(t, err)
			require.Nil(t, parsed.User)
			require.Equal(t, address.Host, parsed.Host)
			require.Equal(t, address.Path, parsed.Path)
			require.NotEmpty(t, parsed.Port())
		}
	})
}

func FuzzAPasswordIsReadExactlyAndNeverShown(f *testing.F) {
	f.Add("https://", "p@ss/ %", "es.example:9200/prefix")
	f.Add("", "", "es.example?x")
	f.Add("htp://", "#", "[::1")
	f.Fuzz(func(t *testing.T, before, password, after string) {
		const marker = "hunter2hunter2"
		secret := marker + password
		config := Config{URL: before + url.UserPassword("user", secret).String() + "@" + after}
		_, user, err := config.addresses()
		if strings.Contains(before+after, marker) {
			return
		}
		require.NotContains(t, config.String(), marker)
		if err != nil {
			require.NotContains(t, err.Error(), marker)
		} else if got, _ := user.Password(); (before == "" || before == "https://") && !strings.Contains(after, "@") {
			require.Equal(t, secret, got)
		}
	})
}
