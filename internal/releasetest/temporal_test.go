package releasetest

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// declared finds the type or function of a listing's line and, if the line is a member's, its name.
var declared = regexp.MustCompile(`^\w+ \(?\*?(\w+)(?:(?:\) |\.)(\w+))?`)

// A host can build an older adapter/temporal against this module, so the internals that it uses are promised too.
func TestWhatTemporalUsesOfTheEngineIsTheListedOne(t *testing.T) {
	const listing, engine, bridge = "api/temporal-internals.txt", "internal/engine", "internal/engine/bridge"
	sources := map[string][]string{}
	for _, name := range files(t, ".go") {
		if folder := path.Dir(name); !strings.HasSuffix(name, "_test.go") {
			sources[folder] = append(sources[folder], read(t, name))
		}
	}
	module, promised := strings.Join(sources[temporalFolder], ""), strings.Split(read(t, listing), "\n")
	users := module + strings.Join(sources[bridge], "")
	used := func(folder, line string) bool {
		name := declared.FindStringSubmatch(line)
		named := folder == bridge || regexp.MustCompile(`\bengine\.`+name[1]+`\b`).MatchString(users)
		return named && regexp.MustCompile(`\b`+name[2]+`\b`).MatchString(module)
	}
	var lines []string
	for _, folder := range []string{engine, bridge} {
		for _, source := range sources[folder] {
			for _, line := range exports(t, source) {
				line, _, _ = strings.Cut(line, ", unkeyed as")
				if listed := folder + ": " + line; used(folder, line) || slices.Contains(promised, listed) {
					lines = append(lines, listed)
				}
			}
		}
	}
	RequireListing(t, root+"/"+listing, lines)
}
