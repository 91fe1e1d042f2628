package releasetest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Snippet is a fenced block of a Markdown file.
type Snippet struct {
	// Page is the file's path in the checkout, and Line is where Text begins in it.
	Page     string
	Line     int
	Language string
	Text     string
}

func (s Snippet) String() string { return fmt.Sprintf("%s:%d", s.Page, s.Line) }

var shellComment = regexp.MustCompile(`(^|\s+)#.*`)

// Commands gives a shell snippet's lines, without comments.
func (s Snippet) Commands() []string {
	return strings.FieldsFunc(shellComment.ReplaceAllString(s.Text, ""), func(r rune) bool { return r == '\n' })
}

// Snippets lists the snippets in a language, on some pages or else on all. There must be one.
func Snippets(t *testing.T, language string, pages ...string) []Snippet {
	t.Helper()
	snippets := slices.DeleteFunc(allSnippets(t), func(s Snippet) bool {
		return s.Language != language || len(pages) > 0 && !slices.Contains(pages, s.Page)
	})
	require.NotEmpty(t, snippets, "no %s snippet in %q", language, pages)
	return snippets
}

func allSnippets(t *testing.T) (snippets []Snippet) {
	t.Helper()
	for _, page := range files(t, ".md") {
		inside := false
		for i, line := range strings.Split(read(t, page), "\n") {
			switch language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
			case isFence && !inside:
				inside, snippets = true, append(snippets, Snippet{Page: page, Line: i + 2, Language: language})
			case isFence:
				inside = false
			case inside:
				snippets[len(snippets)-1].Text += line + "\n"
			}
		}
		require.False(t, inside, "%s has a fence that is not closed", page)
	}
	return snippets
}
