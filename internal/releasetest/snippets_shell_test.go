package releasetest

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	assignment  = regexp.MustCompile(`\b([A-Z_]+)=('[^']*'|\S*)`)
	makeTarget  = regexp.MustCompile("`make ([a-z][a-z0-9-]*)")
	mainPackage = regexp.MustCompile(`(?m)^package main$`)
)

// project is what a command can refer to.
type project struct {
	t               *testing.T
	makefiles, code string
}

func readProject(t *testing.T) project {
	var makefiles, code strings.Builder
	for _, name := range append(files(t, ".mk"), "Makefile") {
		makefiles.WriteString(read(t, name))
	}
	for _, name := range files(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") {
			code.WriteString(read(t, name))
		}
	}
	return project{t, makefiles.String(), code.String()}
}

func (p project) hasTarget(name string) bool { return strings.Contains(p.makefiles, "\n"+name+":") }

// knows reports whether all that a command names exists. A kind of command that is new here does not.
func (p project) knows(page, command string) bool {
	for _, variable := range assignment.FindAllStringSubmatch(command, -1) {
		if !strings.Contains(p.makefiles, "$("+variable[1]+")") && !strings.Contains(p.code, `"`+variable[1]+`"`) {
			return false
		}
	}
	words := strings.Fields(assignment.ReplaceAllString(command, ""))
	all := func(words []string, holds func(string) bool) bool {
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !holds(word) })
	}
	begins := func(prefix ...string) bool {
		return len(words) >= len(prefix) && slices.Equal(words[:len(prefix)], prefix)
	}
	switch {
	case begins("export"), begins("esthread"): // The command's own tests run the latter.
		return true
	case begins("temporal"): // So do the tests of that module.
		return page == "docs/temporal.md"
	case begins("make"):
		return all(words[1:], p.hasTarget)
	case begins("go", "run"), begins("go", "build"), begins("go", "install"):
		named := words[len(words)-1]
		if begins("go", "run") {
			named = words[2] // The program's own arguments follow.
		}
		folder, _, _ := strings.Cut(strings.TrimPrefix(named, mainModule), "@")
		text, _ := os.ReadFile(path.Join(root, folder, "main.go"))
		tags := slices.Index(words, "-tags")
		return mainPackage.Match(text) && (tags < 0 || strings.Contains(p.code, "//go:build "+words[tags+1]))
	case begins("go", "get"):
		return all(words[2:], func(query string) bool {
			module, _, _ := strings.Cut(query, "@")
			return module == mainModule || module == temporalModule
		})
	case begins("sudo", "apt-get", "install"):
		return all(words[3:], func(name string) bool { return strings.Contains(read(p.t, ".ci/install"), " "+name) })
	}
	script, err := os.Stat(path.Join(root, strings.Join(words, " ")))
	return err == nil && script.Mode().IsRegular() && script.Mode()&0o100 != 0
}

func TestShellSnippetsNameWhatExists(t *testing.T) {
	project := readProject(t)
	for _, snippet := range Snippets(t, "sh") {
		for _, command := range snippet.Commands() {
			assert.True(t, project.knows(snippet.Page, command), "%s: %s", snippet, command)
		}
	}
	for _, page := range files(t, ".md") {
		for _, target := range makeTarget.FindAllStringSubmatch(read(t, page), -1) {
			assert.True(t, project.hasTarget(target[1]), "%s names the target %s", page, target[1])
		}
	}

	for _, wrong := range []string{
		"make tests", "make test PACKAGE=./sink", "export ELASTIC_URL=x", "go run ./examples/start", "go run ./adapter",
		"go build -tags gdal ./examples/esthread", "go get " + mainModule + "/temporal@main", "sudo apt-get install libgeos", ".ci/all", "README.md",
	} {
		assert.False(t, project.knows("README.md", wrong), wrong)
	}
}
