package estest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/esthread/esthread/internal/testenv"
)

// Cluster is a test's own cluster on loopback.
type Cluster struct {
	installed installation
	folder    string
	nodes     []*Node
	keeper    *exec.Cmd
	// lifeline is the reading end of a pipe that only the keeper writes to.
	lifeline *os.File

	mu sync.Mutex
}

// StartCluster starts a cluster that lasts until the test ends. It is the Elasticsearch of
// ESTHREAD_TEST_ELASTICSEARCH or else OpenSearch, whether or not there is an ESTHREAD_TEST_URL or Docker.
func StartCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	if nodes < 1 {
		t.Fatalf("estest: a cluster cannot have %d nodes", nodes)
	}
	ctx, cancel := context.WithTimeout(t.Context(), setUpLimit)
	defer cancel()
	installed, err := install(ctx, newProvider(nil).logger)
	if err != nil {
		t.Fatalf("estest: no cluster: %v", err)
	}
	cluster, err := startCluster(ctx, installed, os.Getpid(), "private", nodes)
	if err != nil {
		t.Fatalf("estest: %v", err)
	}
	for _, node := range cluster.nodes {
		node.disposable = true
	}
	t.Cleanup(func() {
		if err := cluster.close(); err != nil {
			t.Errorf("estest: %v", err)
		}
	})
	return cluster
}

// Nodes returns every node, running or not.
func (c *Cluster) Nodes() []*Node { return slices.Clone(c.nodes) }

// keeperScript waits for the end of process $1, zombie or gone. Closing its output then ends the nodes.
const keeperScript = `
while kill -0 "$1" && ! grep -qs '^State:.Z' "/proc/$1/status"; do sleep 1; done
exec >&-
sleep 2
rm -rf "$2"`

// startCluster returns a cluster that is ready, and that ends with the process owner at the latest.
func startCluster(ctx context.Context, installed installation, owner int, label string, size int) (*Cluster, error) {
	cache, err := testenv.CacheFolder()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(cache, folderPrefix(owner, label))
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{installed: installed, folder: folder}
	if err := cluster.start(ctx, owner, size); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", installed.name(), err), cluster.close())
	}
	return cluster, nil
}

func (c *Cluster) start(ctx context.Context, owner, size int) error {
	if err := testenv.MakeReadableFolder(c.folder); err != nil {
		return err
	}
	if err := c.startKeeper(owner); err != nil {
		return err
	}
	ports, err := freePorts(ctx, 2*size)
	if err != nil {
		return err
	}
	for number := range size {
		node, err := c.newNode(nodeName(number), ports[number], ports[size+number], ports[size:])
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, node)
		if err := node.launch(); err != nil {
			return err
		}
	}
	return c.awaitRunning(ctx)
}

func nodeName(number int) string { return "node-" + strconv.Itoa(number) }

func (c *Cluster) startKeeper(owner int) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = writer.Close() }()
	c.lifeline = reader
	keeper := script(keeperScript, strconv.Itoa(owner), c.folder)
	keeper.Stdout = writer
	if err := testenv.StartDetached(keeper, nil); err != nil {
		return err
	}
	c.keeper = keeper
	return nil
}

func (c *Cluster) running() []*Node {
	return slices.DeleteFunc(c.Nodes(), func(node *Node) bool { return node.process == nil })
}

// awaitRunning waits until each running node sees all of the others, and only them.
func (c *Cluster) awaitRunning(ctx context.Context) error {
	running := c.running()
	health := fmt.Sprintf("/_cluster/health?wait_for_nodes=%d&wait_for_events=languid&timeout=2s", len(running))
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for _, node := range running {
		for {
			_, err := node.send(ctx, http.MethodGet, health, "")
			if err == nil {
				break
			}
			if dead := slices.IndexFunc(running, func(n *Node) bool { return testenv.Exited(n.process) }); dead >= 0 {
				return fmt.Errorf("%s has exited:\n%s", running[dead].name, running[dead].logTail())
			}
			if !pause(ctx) {
				return fmt.Errorf("%s is not ready: %w, after: %w\n%s", node.name, ctx.Err(), err, node.logTail())
			}
		}
	}
	return nil
}

func (c *Cluster) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range c.running() {
		node.kill()
	}
	err := os.RemoveAll(c.folder)
	if c.keeper != nil {
		testenv.KillGroup(c.keeper)
		c.keeper = nil
	}
	_ = c.lifeline.Close()
	return err
}
