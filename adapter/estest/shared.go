package estest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/esthread/esthread/internal/testenv"
)

const addressFile = "url"

// joinRun joins the server of this test run, or starts it. The go command owns it, and so it
// outlasts the gaps between packages.
func joinRun(ctx context.Context, installed installation) (*Server, error) {
	cache, err := testenv.CacheFolder()
	if err != nil {
		return nil, err
	}
	unlock, err := testenv.Lock(ctx, "start-"+installed.name())
	if err != nil {
		return nil, err
	}
	defer unlock()

	owner, label := testRun(ctx), "shared-"+installed.name()
	for _, folder := range testenv.EntriesBeginning(cache, folderPrefix(owner, label)) {
		if address, err := os.ReadFile(filepath.Join(folder, addressFile)); err == nil {
			if server, err := existing(ctx, string(address)); err == nil {
				return server, nil
			}
		}
	}
	cluster, err := startCluster(ctx, installed, owner, label, 1)
	if err != nil {
		return nil, err
	}
	server := cluster.nodes[0].Server
	if err := os.WriteFile(filepath.Join(cluster.folder, addressFile), []byte(server.URL()), 0o600); err != nil {
		return nil, errors.Join(err, cluster.close())
	}
	return server, nil
}

func folderPrefix(owner int, label string) string { return fmt.Sprintf("run-%d-%s-", owner, label) }

// testRun is the id of the nearest "go test" above this process, or else this process's own.
func testRun(ctx context.Context) int {
	ancestor, err := process.NewProcessWithContext(ctx, int32(os.Getppid()))
	for ; err == nil; ancestor, err = ancestor.ParentWithContext(ctx) {
		words, _ := ancestor.CmdlineSliceWithContext(ctx)
		if len(words) > 0 && filepath.Base(words[0]) == "go" && slices.Contains(words, "test") {
			return int(ancestor.Pid)
		}
		if ancestor.Pid <= 1 {
			break
		}
	}
	return os.Getpid()
}
