// Package estest gives a test, or a demonstration, a real server.
//
// It takes the first of these that it can have:
//
//  1. The server at ESTHREAD_TEST_URL.
//  2. The one that a variable picks: ESTHREAD_TEST_ELASTICSEARCH, set to 9, 8, 7 or an exact version,
//     or ESTHREAD_TEST_OPENSEARCH, set to 3.5.0 or 2.19.1.
//  3. Elasticsearch in a container, where Docker answers.
//  4. OpenSearch 3.5.0.
//
// Outside Docker a server is installed once, by micromamba, mamba or conda: OpenSearch from
// conda-forge, and Elasticsearch as the test build that Elastic publishes for Maven, which has few modules.
//
// ESTHREAD_TEST_IMAGE names another image of Elasticsearch, and then Docker must answer.
// ESTHREAD_TEST_CACHE names the folder for the installation. A server that this package starts
// listens on loopback only, and stops by itself even if its user is killed.
package estest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/esthread/esthread/internal/testenv"
)

const (
	urlVariable           = "ESTHREAD_TEST_URL"
	elasticsearchVariable = "ESTHREAD_TEST_ELASTICSEARCH"
	openSearchVariable    = "ESTHREAD_TEST_OPENSEARCH"
	imageVariable         = "ESTHREAD_TEST_IMAGE"

	// setUpLimit has room for a download.
	setUpLimit = 15 * time.Minute
)

// Start returns the server that all packages of one "go test" command share. It fails the test if
// there can be none. The server stops when that command ends.
func Start(t testing.TB) *Server {
	t.Helper()
	server, err := sharedServer()
	if err != nil {
		t.Fatal(err)
	}
	return server
}

var sharedServer = sync.OnceValues(func() (*Server, error) {
	ctx, cancel := context.WithTimeout(context.Background(), setUpLimit)
	defer cancel()
	return newProvider(nil).server(ctx, true)
})

// Options adjusts [Launch].
type Options struct {
	// Logger hears of the slow steps: installing and starting. Nil is silent.
	Logger *slog.Logger
	// Secure starts Elasticsearch with TLS and authentication, in the version of
	// ESTHREAD_TEST_ELASTICSEARCH or else 8, whatever the other variables say. The [Server] acts as a
	// superuser, who can make roles, users and API keys.
	Secure bool

	_ [0]func()
}

// Launch is [Start] for a program that is not a test. The context limits only the start. The server
// is the caller's alone, and runs until [Server.Close] or the end of the process.
func Launch(ctx context.Context, options Options) (*Server, error) {
	p := newProvider(options.Logger)
	p.secure = options.Secure
	return p.server(ctx, false)
}

// provider chooses among the ways to a server.
type provider struct {
	logger        *slog.Logger
	dockerAnswers func(context.Context) bool
	secure        bool
}

func newProvider(logger *slog.Logger) provider {
	return provider{logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), dockerAnswers: dockerAnswers}
}

func (p provider) server(ctx context.Context, shared bool) (*Server, error) {
	server, err := p.choose(ctx, shared)
	if errors.Is(err, testenv.ErrNoInstaller) && !p.secure {
		return nil, fmt.Errorf("estest: no server: set %s to a running one; or start Docker, with %s and %s unset; or %w",
			urlVariable, elasticsearchVariable, openSearchVariable, err)
	}
	if err != nil {
		return nil, fmt.Errorf("estest: %w", err)
	}
	return server, nil
}

func (p provider) choose(ctx context.Context, shared bool) (*Server, error) {
	if p.secure {
		return p.startSecure(ctx)
	}
	if address := testenv.Setting(urlVariable); address != "" {
		return existing(ctx, address)
	}
	picked := testenv.Setting(elasticsearchVariable) != "" || testenv.Setting(openSearchVariable) != ""
	if !picked && p.dockerAnswers(ctx) {
		p.logger.InfoContext(ctx, "starting Elasticsearch in Docker", "image", image())
		return startContainer(ctx, shared)
	}
	if !picked && testenv.Setting(imageVariable) != "" {
		// OpenSearch in its place would pass for a run on that image.
		return nil, fmt.Errorf("%s is set, but Docker does not answer", imageVariable)
	}
	installed, err := install(ctx, p.logger)
	if err != nil {
		return nil, err
	}
	return p.start(ctx, installed, shared)
}

func (p provider) start(ctx context.Context, installed installation, shared bool) (*Server, error) {
	p.logger.InfoContext(ctx, "starting a server", "name", installed.name())
	if shared {
		return joinRun(ctx, installed)
	}
	cluster, err := startCluster(ctx, installed, os.Getpid(), "private", 1)
	if err != nil {
		return nil, err
	}
	server := cluster.nodes[0].Server
	server.stop = cluster.close
	return server, nil
}

func existing(ctx context.Context, address string) (*Server, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	server, err := newServer(address)
	if err == nil {
		// Not "/", which Elastic's test build lacks.
		_, err = server.send(ctx, http.MethodGet, "/_resolve/index/estest-none*", "")
	}
	if err != nil {
		return nil, fmt.Errorf("the server at %s: %w", urlVariable, err)
	}
	return server, nil
}
