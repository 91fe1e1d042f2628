package releasetest

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	linkPattern    = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	testPattern    = regexp.MustCompile("`(Test\\w+)`")
)

func anchors(page string) (names []string) {
	for _, heading := range headingPattern.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	contents := read(t, "README.md") + read(t, "CONTRIBUTING.md")
	for _, page := range files(t, ".md") {
		if strings.HasPrefix(page, "docs/") {
			assert.True(t, strings.Contains(contents, "("+page+")"), "no table of contents lists %s", page)
		}
		for _, link := range linkPattern.FindAllStringSubmatch(read(t, page), -1) {
			target := path.Join(path.Dir(page), cmp.Or(link[1], path.Base(page)))
			if _, err := os.Stat(path.Join(root, target)); assert.NoError(t, err, page) && link[2] != "" {
				assert.Contains(t, anchors(read(t, target)), link[2], "%s links to %s", page, target)
			}
		}
	}
}

func TestTheTestsThatTheManualNamesExist(t *testing.T) {
	var tests strings.Builder
	for _, name := range files(t, "_test.go") {
		tests.WriteString(read(t, name))
	}
	for _, page := range files(t, ".md") {
		for _, named := range testPattern.FindAllStringSubmatch(read(t, page), -1) {
			assert.True(t, strings.Contains(tests.String(), "func "+named[1]+"("), "%s names %s", page, named[1])
		}
	}
}

func TestEachPublicPackageIsInTheGuideAndHasAnExample(t *testing.T) {
	guide, hasExample := read(t, "doc.go"), map[string]bool{}
	for _, name := range files(t, ".go") {
		folder := path.Dir(name)
		if folder != "." && !strings.Contains(folder, "internal") && !strings.Contains(folder, "example") {
			hasExample[folder] = hasExample[folder] || strings.Contains(read(t, name), "\nfunc Example")
		}
	}
	assert.Contains(t, hasExample, "adapter")
	for folder, has := range hasExample {
		assert.True(t, has, "%s has no example", folder)
		assert.True(t, strings.Contains(guide, "["+mainModule+"/"+folder+"]"), "doc.go does not name %s", folder)
	}
}
