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
	for folder, declarations := range map[string][]string{
		engine: aliased(t, sources, engine), bridge: exportsOf(t, sources[bridge]),
	} {
		for _, line := range declarations {
			line, _, _ = strings.Cut(line, ", unkeyed as")
			if listed := folder + ": " + line; used(folder, line) || slices.Contains(promised, listed) {
				lines = append(lines, listed)
			}
		}
	}
	RequireListing(t, root+"/"+listing, lines)
}

func exportsOf(t *testing.T, sources []string) (lines []string) {
	for _, source := range sources {
		lines = append(lines, exports(t, source)...)
	}
	return lines
}

var (
	alias     = regexp.MustCompile(`(?m)^\t(\w+) += (\w+)\.\w+$`)
	qualifier = regexp.MustCompile(`\b(plan|report)\.`)
	embedded  = regexp.MustCompile(`^field \w+ embeds (\w+)$`)
)

// aliased lists the types of internal/sync that a package has aliases for, as if it declared them.
func aliased(t *testing.T, sources map[string][]string, folder string) (lines []string) {
	var membersOf func(declarations []string, name, as string)
	membersOf = func(declarations []string, name, as string) {
		for _, line := range declarations {
			if declared.FindStringSubmatch(line)[1] != name {
				continue
			}
			if inner := embedded.FindStringSubmatch(line); inner != nil {
				membersOf(declarations, inner[1], as)
			} else if name == as || strings.HasPrefix(line, "field ") {
				lines = append(lines, qualifier.ReplaceAllString(strings.Replace(line, name, as, 1), ""))
			}
		}
	}
	for _, match := range alias.FindAllStringSubmatch(strings.Join(sources[folder], ""), -1) {
		membersOf(exportsOf(t, sources["internal/sync/"+match[2]]), match[1], match[1])
	}
	return lines
}
