package estest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/testenv"
)

// testBuild is the real server with few modules, as Elastic publishes it for Maven.
const testBuild = "org.elasticsearch.distribution.integ-test-zip:elasticsearch"

// unpackGoal is spelled in full, or Maven would hide why it cannot fetch the plugin.
const unpackGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.7.0:unpack"

var (
	releaseOfMajor = map[string]string{"6": "6.8.23", "7": "7.17.29", "8": "8.19.21", "9": "9.3.0"}
	exactRelease   = regexp.MustCompile(`^[6789]\.\d+\.\d+$`)
)

// elasticsearch is a conda environment with Java, into which Maven has unpacked the server.
type elasticsearch struct {
	version, prefix string
	secure          bool
}

func (e elasticsearch) name() string { return "elasticsearch-" + e.version }
func (e elasticsearch) home() string { return filepath.Join(e.prefix, e.name()) }

func (e elasticsearch) isSix() bool { return strings.HasPrefix(e.version, "6.") }

func installElasticsearch(ctx context.Context, wanted string, logger *slog.Logger) (elasticsearch, error) {
	version := cmp.Or(releaseOfMajor[wanted], wanted)
	if !exactRelease.MatchString(version) {
		return elasticsearch{}, fmt.Errorf("%s is %q, but must be 9, 8, 7, 6 or a whole version of those, such as %s",
			elasticsearchVariable, wanted, releaseOfMajor["8"])
	}
	packages := []string{javaPackage}
	if (elasticsearch{version: version}).isSix() {
		packages = []string{"openjdk=11"}
	}
	maven, _ := exec.LookPath("mvn")
	if maven == "" {
		packages = append(packages, "maven")
	}
	prefix, err := testenv.Environment{
		Name:     elasticsearch{version: version}.name(),
		Packages: packages,
		Finish: func(ctx context.Context, prefix string) error {
			return elasticsearch{version: version, prefix: prefix}.unpack(ctx, maven)
		},
	}.Install(ctx, logger)
	return elasticsearch{version: version, prefix: prefix}, err
}

// unpack uses the environment's own Maven if it is given none.
func (e elasticsearch) unpack(ctx context.Context, maven string) error {
	command := testenv.Installer(ctx, cmp.Or(maven, filepath.Join(e.prefix, "bin", "mvn")),
		"--batch-mode", "--quiet", "--update-snapshots", unpackGoal,
		"-Dartifact="+testBuild+":"+e.version+":zip", "-DoutputDirectory="+e.prefix, "-DmarkersDirectory="+e.prefix)
	command.Dir = e.prefix
	// The user's own Java comes first, as it knows the certificate of their mirror.
	if _, err := exec.LookPath("java"); err != nil && os.Getenv("JAVA_HOME") == "" {
		command.Env = append(os.Environ(), "JAVA_HOME="+javaHome(e.prefix))
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch Elasticsearch %s with Maven (if your registry lacks it, name another version in %s): %w\n%s",
			e.version, elasticsearchVariable, cmp.Or(ctx.Err(), err), testenv.Tail(output))
	}
	return nil
}

func (e elasticsearch) configure(node *Node, common settings) error {
	if e.isSix() {
		common["discovery.zen.ping.unicast.hosts"] = common["discovery.seed_hosts"]
		delete(common, "discovery.seed_hosts")
		delete(common, "indices.breaker.total.use_real_memory")
	} else {
		common["cluster.initial_master_nodes"] = nodeName(0)
	}
	// An older build lacks the module, and so refuses its settings.
	if _, err := os.Stat(filepath.Join(e.home(), "modules", "x-pack-security")); err == nil {
		common["xpack.security.enabled"] = "false"
	} else if e.secure {
		return fmt.Errorf("this build has no security module: name a later version in %s", elasticsearchVariable)
	}
	if e.secure {
		if err := secure(node, common); err != nil {
			return err
		}
	}
	options := append(slices.Clone(javaOptions), "-Djava.io.tmpdir=${ES_TMPDIR}")
	return errors.Join(
		node.writeConfig("elasticsearch.yml", common.yaml()),
		node.writeConfig("jvm.options", []byte(strings.Join(options, "\n"))),
	)
}

// command goes through the server's own script, since each version needs other options of Java.
func (e elasticsearch) command(node *Node) *exec.Cmd {
	command := script(nodeScript, filepath.Join(e.home(), "bin", "elasticsearch"))
	command.Dir = e.home()
	command.Env = append(os.Environ(),
		"ES_JAVA_HOME="+javaHome(e.prefix), "ES_PATH_CONF="+node.path("config"), "ES_TMPDIR="+node.path("tmp"),
		"ES_JAVA_OPTS=", "CLI_JAVA_OPTS=-XX:TieredStopAtLevel=1")
	if e.isSix() {
		command.Env = append(command.Env, "JAVA_HOME="+javaHome(e.prefix))
	}
	return command
}
