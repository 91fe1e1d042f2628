package estest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/esthread/esthread/internal/testenv"
)

const (
	defaultImage  = "elasticsearch:8.19.7"
	containerPort = "9200/tcp"
	// reaperPatience is how long testcontainers keeps a container that no process is using.
	reaperPatience = "RYUK_RECONNECTION_TIMEOUT"
)

func image() string { return cmp.Or(testenv.Setting(imageVariable), defaultImage) }

func dockerAnswers(ctx context.Context) (answers bool) {
	// testcontainers panics when it finds no engine.
	defer func() { answers = recover() == nil && answers }()
	// It reads its settings on first use. Its own 10 s can pass while the next package compiles.
	if os.Getenv(reaperPatience) == "" {
		_ = os.Setenv(reaperPatience, "3m")
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	docker, err := testcontainers.NewDockerProvider()
	if err != nil {
		return false
	}
	defer func() { _ = docker.Close() }()
	return docker.Health(ctx) == nil
}

func containerRequest(shared bool) testcontainers.GenericContainerRequest {
	request := testcontainers.ContainerRequest{
		Image:        image(),
		ExposedPorts: []string{containerPort},
		Env: map[string]string{
			"discovery.type":         "single-node",
			"xpack.security.enabled": "false",
			"xpack.ml.enabled":       "false",
			"cluster.routing.allocation.disk.threshold_enabled": "false",
			"ES_JAVA_OPTS": "-Xms1g -Xmx1g",
		},
		HostConfigModifier: func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{
				network.MustParsePort(containerPort): {{HostIP: netip.MustParseAddr(loopback), HostPort: "0"}},
			}
		},
		WaitingFor: wait.ForHTTP("/_cluster/health?wait_for_status=yellow").WithPort(containerPort).WithStartupTimeout(startLimit),
	}
	if shared {
		// The packages of one "go test" command have the same session id.
		request.Name = "esthread-" + testcontainers.SessionID()
	}
	return testcontainers.GenericContainerRequest{ContainerRequest: request, Started: true, Reuse: shared}
}

func startContainer(ctx context.Context, shared bool) (*Server, error) {
	unlock, err := testenv.Lock(ctx, "docker")
	if err != nil {
		return nil, err
	}
	defer unlock()
	started, err := testcontainers.GenericContainer(ctx, containerRequest(shared))
	stop := sync.OnceValue(func() error {
		if shared {
			return nil
		}
		return testcontainers.TerminateContainer(started)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s in Docker (set %s=8 to do without): %w", image(), elasticsearchVariable, err), stop())
	}
	port, err := started.MappedPort(ctx, containerPort)
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	server, err := newServer("http://" + loopback + ":" + port.Port())
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	server.stop = stop
	return server, nil
}
