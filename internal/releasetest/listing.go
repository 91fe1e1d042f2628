package releasetest

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// RequireListing fails unless a file has just these lines. With ESTHREAD_EXTEND_API set, it adds the new
// ones. A line that has gone or changed would break a user's program, and always fails.
func RequireListing(t *testing.T, path string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	if gone := without(listed, lines); len(gone) > 0 {
		t.Fatalf("%s promises what is now gone or changed:\n%s", path, strings.Join(gone, "\n"))
	}
	added := without(lines, listed)
	switch {
	case len(added) == 0:
	case os.Getenv("ESTHREAD_EXTEND_API") == "":
		t.Fatalf("%s lacks these lines. If they are to be kept for good, run \"make api\":\n%s", path, strings.Join(added, "\n"))
	default:
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(others, line) })
}
