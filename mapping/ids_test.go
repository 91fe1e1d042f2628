package mapping_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping"
)

func TestGoldenPublishedIDs(t *testing.T) {
	assert.Equal(t, "es:fleet:ships:12", mapping.PublishedID("fleet", mapping.Locator{Index: "ships", ID: "12"}))
	assert.Equal(t, "es:a%3Ab:100%25:é/ #%00%3A", mapping.PublishedID("a:b", mapping.Locator{Index: "100%", ID: "é/ #\x00:"}))
}

func TestOtherIDsAreNotPublishedOnes(t *testing.T) {
	for _, id := range []string{"", "12", "es:a:b", "es:a:b:", "es:a:b:c:d", "es:a:b:%41", "es:a:b:%3a", "es:a:b:%", "ES:a:b:c"} {
		_, _, ok := mapping.ParsePublishedID(id)
		assert.False(t, ok, id)
	}
}

func FuzzPublishedIDIsReversible(f *testing.F) {
	f.Add("fleet", "ships", "12")
	f.Add("a:b", "%3A", "+ \n\xff:")
	f.Fuzz(func(t *testing.T, channel, index, id string) {
		document := mapping.Locator{Index: index, ID: id}
		gotChannel, got, ok := mapping.ParsePublishedID(mapping.PublishedID(channel, document))
		require.Equal(t, channel != "" && index != "" && id != "", ok)
		if ok {
			require.Equal(t, channel, gotChannel)
			require.Equal(t, document, got)
		}
	})
}

func TestGoldenCopyIDs(t *testing.T) {
	assert.Equal(t, strings.Repeat("a", 512), mapping.CopyID(strings.Repeat("a", 512)))
	assert.Equal(t, "sha256:4118446b88cd4b5b0a83c7ed6392e9e76ddb2e9f910da83882c298ee8e89846c", mapping.CopyID(strings.Repeat("€", 171)))
}

func TestGoldenIndexNames(t *testing.T) {
	for shape, want := range map[string]string{
		"starship":               "starship",
		"Spare Part":             "spare_part",
		`a\b/c*d?"<>,#:|e`:       "a_b_c_d________e",
		"_-+.Hidden":             "hidden",
		"ÉẞİǅΣⅧⒶ":                "éßiǆσⅷⓐ",
		"..":                     "shape-5ec1f7e700f37c3d",
		strings.Repeat("€", 171): strings.Repeat("€", 79) + "-4118446b88cd4b5b",
	} {
		got := mapping.LegalIndexName(shape)
		assert.Equal(t, want, got)
		assert.NoError(t, mapping.CheckIndexName(got))
	}
}
