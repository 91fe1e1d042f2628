package estest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/testenv"
)

const defaultOpenSearch = "3.5.0"

// sandboxOption holds the versions on offer, each with the option that its sandbox needs of Java.
var sandboxOption = map[string]string{
	"2.19.1": "-Djava.security.manager=allow",
	"3.5.0":  "-javaagent:agent/opensearch-agent.jar",
}

// openSearch is a conda environment with OpenSearch and Java.
type openSearch struct{ version, prefix string }

func (o openSearch) name() string { return "opensearch-" + o.version }
func (o openSearch) home() string { return filepath.Join(o.prefix, "libexec", "opensearch") }

func installOpenSearch(ctx context.Context, version string, logger *slog.Logger) (openSearch, error) {
	if sandboxOption[version] == "" {
		return openSearch{}, fmt.Errorf("%s is %q, but must be %s", openSearchVariable, version,
			strings.Join(slices.Sorted(maps.Keys(sandboxOption)), " or "))
	}
	prefix, err := testenv.Environment{
		Name:     openSearch{version: version}.name(),
		Packages: []string{"opensearch=" + version, javaPackage},
		// The package lacks this folder, and the server does not start without it.
		Finish: func(_ context.Context, prefix string) error {
			return testenv.MakeReadableFolder(filepath.Join(openSearch{version, prefix}.home(), "plugins"))
		},
	}.Install(ctx, logger)
	return openSearch{version, prefix}, err
}

func (openSearch) configure(node *Node, common settings) error {
	common["cluster.initial_cluster_manager_nodes"] = nodeName(0)
	return node.writeConfig("opensearch.yml", common.yaml())
}

// command runs Java itself: the server's own script would first start four more virtual machines.
func (o openSearch) command(node *Node) *exec.Cmd {
	command := script(nodeScript, slices.Concat([]string{filepath.Join(javaHome(o.prefix), "bin", "java")}, javaOptions, []string{
		sandboxOption[o.version],
		"-Djava.awt.headless=true", "-Dfile.encoding=UTF-8", "-Djna.nosys=true", "-Dlog4j2.disable.jmx=true",
		"-Dio.netty.noUnsafe=true", "-Dio.netty.noKeySetOptimization=true", "-Djava.locale.providers=SPI,CLDR",
		"-Djava.io.tmpdir=" + node.path("tmp"),
		"-Dopensearch.path.home=" + o.home(),
		"-Dopensearch.path.conf=" + node.path("config"),
		"-Dopensearch.distribution.type=tar",
		"-cp", "lib/*", "org.opensearch.bootstrap.OpenSearch",
	})...)
	command.Dir = o.home()
	return command
}
