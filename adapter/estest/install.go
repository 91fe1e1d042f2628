package estest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/testenv"
)

const defaultVersion = "3.5.0"

// sandboxOption holds the versions on offer, each with the option that its sandbox needs of Java.
var sandboxOption = map[string]string{
	"2.19.1": "-Djava.security.manager=allow",
	"3.5.0":  "-javaagent:agent/opensearch-agent.jar",
}

// installation is a conda environment with OpenSearch and Java.
type installation struct {
	version string
	prefix  string
}

func (i installation) home() string { return filepath.Join(i.prefix, "libexec", "opensearch") }
func (i installation) java() string { return filepath.Join(i.prefix, "lib", "jvm", "bin", "java") }

// install returns the chosen version's installation, making it if need be.
func install(ctx context.Context, logger *slog.Logger) (installation, error) {
	version := cmp.Or(testenv.Setting(versionVariable), defaultVersion)
	if sandboxOption[version] == "" {
		return installation{}, fmt.Errorf("%s is %q, but must be %s", versionVariable, version,
			strings.Join(slices.Sorted(maps.Keys(sandboxOption)), " or "))
	}
	prefix, err := testenv.Environment{
		Name:     "opensearch-" + version,
		Packages: []string{"opensearch=" + version, "openjdk=21"},
		// The package lacks this folder, and the server does not start without it.
		Finish: func(prefix string) error {
			return testenv.MakeReadableFolder(filepath.Join(installation{version, prefix}.home(), "plugins"))
		},
	}.Install(ctx, logger)
	return installation{version, prefix}, err
}
