package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/internal/testenv"
)

const pgsyncVersion = "7.3.0"

var pgsyncEnvironment = testenv.Environment{
	Name: "pgsync-" + pgsyncVersion, Packages: []string{"python=3.12", "pip", "redis-server"},
	Finish: func(ctx context.Context, prefix string) error {
		install := testenv.Installer(ctx, filepath.Join(prefix, "bin", "python"), "-m", "pip", "install", "--quiet", "pgsync=="+pgsyncVersion)
		if output, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("install PGSync: %w\n%s", err, testenv.Tail(output))
		}
		return nil
	},
}

// runPGSync is PGSync's trial, in its usual mode with triggers and Redis.
func (t *trial) runPGSync(ctx context.Context) error {
	prefix, err := pgsyncEnvironment.Install(ctx, slog.Default())
	if err != nil {
		return err
	}
	bin := filepath.Join(prefix, "bin")
	t.programs[pgsync], t.programs["bootstrap"] = filepath.Join(bin, pgsync), filepath.Join(bin, "bootstrap")
	redis, stopRedis, err := t.startRedis(ctx, filepath.Join(bin, "redis-server"))
	if err != nil {
		return err
	}
	defer stopRedis()
	if err := t.configurePGSync(redis); err != nil {
		return err
	}
	if err := t.server.do(ctx, http.MethodPut, "/"+t.scratchIndex(), shop.Index); err != nil {
		return err
	}
	if _, err := t.executeIn(ctx, t.scratchFolder(), "bootstrap"); err != nil {
		return err
	}
	err = t.measure(label{firstLoad, pgsync}, func(task.Task) (task.Usage, error) {
		usage, err := t.executeIn(ctx, t.scratchFolder(), pgsync)
		if err != nil {
			return usage, err
		}
		return usage, t.server.expectCount(ctx, t.scratchIndex(), t.products+shop.Probes)
	})
	if err != nil || !t.wants(quietPart, steadyPart, heavyPart) {
		return err
	}
	return t.followWithPGSync(ctx)
}

// configurePGSync leaves its settings in the folder where it runs.
func (t *trial) configurePGSync(redis string) error {
	database, err := url.Parse(t.postgres)
	if err != nil {
		return err
	}
	database.Scheme = "postgresql+psycopg2"
	schema := fmt.Sprintf(`[{"database":%q,"index":%q,"nodes":%s}]`, strings.TrimPrefix(database.Path, "/"), t.scratchIndex(), shop.PGSyncNodes)
	settings := strings.Join([]string{
		"SCHEMA=schema.json", "PG_URL=" + database.String(), "REDIS_URL=redis://" + redis, "ELASTICSEARCH_URL=" + t.server.URL(),
		// Its client for OpenSearch serves for both. The other is of Elasticsearch 7.
		"OPENSEARCH=true", "ELASTICSEARCH_HTTP_COMPRESS=false", "ELASTICSEARCH_TIMEOUT=120",
	}, "\n")
	return errors.Join(
		os.WriteFile(filepath.Join(t.scratchFolder(), "schema.json"), []byte(schema), 0o600),
		os.WriteFile(filepath.Join(t.scratchFolder(), ".env"), []byte(settings), 0o600))
}

func (t *trial) followWithPGSync(ctx context.Context) error {
	ctx, stop, err := t.startDaemon(ctx, t.programs[pgsync], "--daemon")
	if err != nil {
		return err
	}
	defer stop()
	// A probe that has shown says that it is up.
	if _, err := t.prober(time.Minute).during(ctx, often, func(context.Context) error { return nil }); err != nil {
		return errors.Join(fmt.Errorf("PGSync did not begin to follow: %w", err), context.Cause(ctx))
	}
	defer t.keepReadings()
	if t.wants(quietPart) {
		err = t.lagWhenQuiet(ctx)
	}
	if err == nil && t.wants(steadyPart) {
		err = t.lagUnderLoad(ctx, steadyLoad)
	}
	if err == nil && t.wants(heavyPart) {
		err = t.lagUnderLoad(ctx, heavyLoad)
	}
	if errors.Is(err, errFellBehind) {
		return nil
	}
	return errors.Join(err, context.Cause(ctx))
}

func (t *trial) startRedis(ctx context.Context, program string) (address string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address = listener.Addr().String()
	host, port, err := net.SplitHostPort(address)
	if err := errors.Join(err, listener.Close()); err != nil {
		return "", nil, err
	}
	alive, stop, err := t.startDaemon(ctx, program, "--bind", host, "--port", port, "--save", "")
	if err != nil {
		return "", nil, err
	}
	for pause(alive, 50*time.Millisecond) == nil {
		if connection, err := new(net.Dialer).DialContext(alive, "tcp", address); err == nil {
			_ = connection.Close()
			return address, stop, nil
		}
	}
	stop()
	return "", nil, context.Cause(alive)
}

// startDaemon gives a context that ends with the program, and has its last words as the cause.
func (t *trial) startDaemon(ctx context.Context, program string, arguments ...string) (alive context.Context, stop func(), err error) {
	alive, end := context.WithCancelCause(ctx)
	var output strings.Builder
	command := exec.CommandContext(alive, program, arguments...)
	command.Dir, command.Stdout, command.Stderr = t.scratchFolder(), &output, &output
	if err := command.Start(); err != nil {
		end(nil)
		return nil, nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait()
		end(fmt.Errorf("%s ended with %s:\n%s", filepath.Base(program), command.ProcessState, testenv.Tail([]byte(output.String()))))
	}()
	return alive, func() { end(nil); <-ended }, nil
}
