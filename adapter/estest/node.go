package estest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/esthread/esthread/internal/testenv"
)

const (
	loopback     = "127.0.0.1"
	shell        = "/bin/sh"
	startLimit   = 5 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// Node is one server of a [Cluster]. It keeps its name, address and data when restarted.
type Node struct {
	*Server

	cluster *Cluster
	name    string
	process *exec.Cmd

	_ [0]func()
}

// Name is the node's name in the cluster.
func (n *Node) Name() string { return n.name }

// Stop kills the node, and waits until the others have noticed. It first takes away the node's vote,
// so that even one remaining node is a working cluster.
func (n *Node) Stop(t testing.TB) {
	t.Helper()
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	if n.process == nil {
		return
	}
	if len(n.cluster.running()) > 1 {
		n.Do(t, http.MethodPost, "/_cluster/voting_config_exclusions?timeout=2m&node_names="+n.name, "")
	}
	n.kill()
	if err := n.cluster.awaitRunning(context.Background()); err != nil {
		t.Fatalf("estest: stop %s: %v", n.name, err)
	}
}

// Restart starts a stopped node, and waits until it has joined. Its shards may still be recovering.
// If all nodes are stopped, the one that stopped last must be the first to restart.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	if n.process != nil {
		t.Fatalf("estest: restart %s: it is not stopped", n.name)
	}
	err := n.launch()
	if err == nil {
		err = n.cluster.awaitRunning(context.Background())
	}
	if err != nil {
		t.Fatalf("estest: restart %s: %v", n.name, err)
	}
	n.Do(t, http.MethodDelete, "/_cluster/voting_config_exclusions?wait_for_removal=false", "")
}

func (n *Node) path(parts ...string) string {
	return filepath.Join(n.cluster.folder, n.name, filepath.Join(parts...))
}

const logSettings = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1.} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`

// javaOptions favour a quick start over peak speed.
var javaOptions = []string{"-Xms256m", "-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

func (c *Cluster) newNode(name string, httpPort, transportPort int, seedPorts []int) (*Node, error) {
	server, err := newServer("http://" + onLoopback(httpPort))
	if err != nil {
		return nil, err
	}
	node := &Node{Server: server, cluster: c, name: name}
	seeds := make([]string, len(seedPorts))
	for i, port := range seedPorts {
		seeds[i] = onLoopback(port)
	}
	err = errors.Join(
		os.MkdirAll(node.path("config"), 0o700),
		os.MkdirAll(node.path("logs"), 0o700),
		os.MkdirAll(node.path("tmp"), 0o700),
		node.writeConfig("log4j2.properties", []byte(logSettings)),
	)
	if err != nil {
		return nil, err
	}
	return node, c.installed.configure(node, settings{
		"cluster.name":                filepath.Base(c.folder),
		"node.name":                   name,
		"path.data":                   node.path("data"),
		"path.logs":                   node.path("logs"),
		"path.repo":                   node.path("snapshots"),
		"network.host":                loopback,
		"http.port":                   strconv.Itoa(httpPort),
		"transport.port":              strconv.Itoa(transportPort),
		"discovery.seed_hosts":        strings.Join(seeds, ","),
		"cluster.max_shards_per_node": "5000",
		// Neither a nearly full disk nor garbage that awaits collection should fail a test.
		"cluster.routing.allocation.disk.threshold_enabled": "false",
		"indices.breaker.total.use_real_memory":             "false",
	})
}

// settings is the content of a server's main file of settings.
type settings map[string]string

// yaml is JSON, which is YAML and quotes the paths.
func (s settings) yaml() []byte {
	text, _ := json.Marshal(s)
	return text
}

func (n *Node) writeConfig(name string, content []byte) error {
	return os.WriteFile(n.path("config", name), content, 0o600)
}

// nodeScript becomes the command in its arguments, and kills it when standard input ends.
const nodeScript = `
exec 3<&0
(read -r _ <&3; kill -s KILL 0) &
exec "$@" </dev/null 3<&-`

func (n *Node) launch() error {
	command := n.cluster.installed.command(n)
	log, err := os.Create(n.logPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command.Stdin, command.Stdout, command.Stderr = n.cluster.lifeline, log, log

	user, err := testenv.ServerUser(n.path())
	if err != nil {
		return err
	}
	if err := testenv.StartDetached(command, user); err != nil {
		if user != nil {
			return fmt.Errorf("%w (the server refuses root, so the user nobody must be able to read %s)", err, command.Dir)
		}
		return err
	}
	n.process = command
	return nil
}

func (n *Node) kill() {
	testenv.KillGroup(n.process)
	n.process = nil
	// Elasticsearch runs as a child of that process, and can outlive it by a moment.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", n.address.Host)
		if err != nil || connection.Close() != nil || !pause(ctx) {
			return
		}
	}
}

func (n *Node) logPath() string { return filepath.Join(n.cluster.folder, n.name+".log") }

func (n *Node) logTail() []byte {
	log, _ := os.ReadFile(n.logPath())
	return testenv.Tail(log)
}

func script(text string, arguments ...string) *exec.Cmd {
	return exec.Command(shell, append([]string{"-c", text, "estest"}, arguments...)...) //nolint:noctx // It outlives the call.
}

func onLoopback(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// freePorts chooses below the range of outgoing connections, one of which could otherwise take a
// port while its node is starting or stopped.
func freePorts(ctx context.Context, count int) ([]int, error) {
	const lowest, span = 20000, 12000
	var ports []int
	for _, offset := range rand.Perm(span) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", onLoopback(lowest+offset))
		if err != nil {
			continue
		}
		_ = listener.Close()
		if ports = append(ports, lowest+offset); len(ports) == count {
			return ports, nil
		}
	}
	return nil, errors.New("too few free ports on " + loopback)
}

// pause waits between two polls, and reports whether to go on.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollInterval):
		return true
	}
}
