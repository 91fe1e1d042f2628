package releasetest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TypeChecker checks Go snippets against the compiled packages.
type TypeChecker struct {
	positions *token.FileSet
	importer  types.Importer
	header    string
}

// NewTypeChecker returns a checker whose snippets can name these packages.
func NewTypeChecker(t *testing.T, packages ...string) TypeChecker {
	t.Helper()
	arguments := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	// With the flags of the test itself, the packages are in the build cache already.
	if build, known := debug.ReadBuildInfo(); known && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		arguments = append(arguments, "-race")
	}
	var messages strings.Builder
	list := exec.CommandContext(t.Context(), "go", append(arguments, packages...)...)
	list.Stderr = &messages
	output, err := list.Output()
	require.NoError(t, err, messages.String())
	compiled := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[name] = file
	}
	positions := token.NewFileSet()
	return TypeChecker{
		positions: positions,
		importer:  importer.ForCompiler(positions, "gc", func(name string) (io.ReadCloser, error) { return os.Open(compiled[name]) }),
		header:    "package snippet\nimport (\"" + strings.Join(packages, `"; "`) + "\")\n",
	}
}

// Check reports what the compiler would, except what is unused: a snippet leaves that to its reader. The
// snippet is a function, or the body of one that returns an error. Given declares what it takes for granted.
func (c TypeChecker) Check(snippet Snippet, given string) error {
	text := fmt.Sprintf("\n//line %s\n%s", snippet, snippet.Text)
	if !strings.HasPrefix(snippet.Text, "func ") {
		text = "\nfunc _() error {" + text + "return nil\n}"
	}
	file, err := parser.ParseFile(c.positions, "", c.header+given+text, 0)
	if err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if message := err.Error(); !strings.Contains(message, "declared and not used") && !strings.HasSuffix(message, "imported and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("snippet", c.positions, []*ast.File{file}, nil) // Its error has gone to config.Error.
	return errors.Join(faults...)
}
