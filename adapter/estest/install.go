package estest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"

	"github.com/esthread/esthread/internal/testenv"
)

// javaPackage runs every server on offer but Elasticsearch 6.
const javaPackage = "openjdk=21"

func javaHome(prefix string) string { return filepath.Join(prefix, "lib", "jvm") }

// installation is one version of a server, with its Java.
type installation interface {
	// name is the product and its version, as one word.
	name() string
	// configure writes a new node's files, given the settings that both products take.
	configure(node *Node, common settings) error
	// command runs a node in the foreground.
	command(node *Node) *exec.Cmd
}

// install returns the installation that the variables pick, making it if need be.
func install(ctx context.Context, logger *slog.Logger) (installation, error) {
	elasticsearchVersion, openSearchVersion := testenv.Setting(elasticsearchVariable), testenv.Setting(openSearchVariable)
	switch {
	case elasticsearchVersion != "" && openSearchVersion != "":
		return nil, fmt.Errorf("both %s and %s are set; unset one", elasticsearchVariable, openSearchVariable)
	case elasticsearchVersion != "":
		return installElasticsearch(ctx, elasticsearchVersion, logger)
	}
	return installOpenSearch(ctx, cmp.Or(openSearchVersion, defaultOpenSearch), logger)
}
