package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/esthread/esthread/internal/testenv"
)

// script makes a cluster in a folder and runs it until standard input closes, which the kernel
// sees to when the test process ends. A port that was taken meanwhile is passed over.
const script = `
trap '' INT HUP PIPE
bin=$1 dir=$2 settings=$3; shift 3
trap '"$bin/pg_ctl" stop -D "$dir/data" -m immediate >/dev/null 2>&1; rm -rf "$dir"' EXIT
trap exit TERM
read -r password && echo "$password" >"$dir/password" || exit
"$bin/initdb" -D "$dir/data" -U postgres -A scram-sha-256 --pwfile="$dir/password" \
	-E UTF8 --locale=C --no-sync >/dev/null || exit
for port; do
	if "$bin/pg_ctl" start -D "$dir/data" -l "$dir/log" -w -t 300 -o "-p $port -c listen_addresses=127.0.0.1 \
		-c unix_socket_directories= $settings -c max_connections=200" </dev/null >/dev/null 2>&1; then
		echo "port $port"
		exec >/dev/null 2>&1
		read -r _
		exit
	fi
done
cat "$dir/log"
`

// lifeline is the script's standard input. It is kept here so that no finalizer closes it.
var lifeline io.Writer

func start(ctx context.Context, durable bool) (*url.URL, error) {
	bin, err := Programs(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return nil, err
	}
	// Not under TMPDIR, which another user might not be able to enter.
	folder, err := os.MkdirTemp("/tmp", "esthread-postgres-")
	if err != nil {
		return nil, err
	}
	settings := "-c fsync=off"
	if durable {
		settings = "-c fsync=on -c wal_level=logical"
	}
	port, password, err := runScript(ctx, bin, folder, settings, ports)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return &url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", password),
		Host: "127.0.0.1:" + port, Path: "/postgres", RawQuery: "sslmode=disable",
	}, nil
}

func runScript(ctx context.Context, bin, folder, settings string, ports []string) (port, password string, err error) {
	user, err := testenv.ServerUser(folder)
	if err != nil {
		return "", "", err
	}
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script, "pgtest", bin, folder, settings}, ports...)...)
	command.Dir = folder
	if lifeline, err = command.StdinPipe(); err != nil {
		return "", "", err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return "", "", err
	}
	command.Stderr = command.Stdout
	if err := testenv.StartDetached(command, user); err != nil {
		return "", "", err
	}
	password = rand.Text()
	_, writeErr := fmt.Fprintln(lifeline, password)
	said, readErr := io.ReadAll(output)
	words := strings.Fields(string(said))
	if len(words) < 2 || words[len(words)-2] != "port" {
		return "", "", errors.Join(fmt.Errorf("PostgreSQL in %s did not start: %s", bin, said), writeErr, readErr)
	}
	return words[len(words)-1], password, nil
}

var debianInitdb = "/usr/lib/postgresql/*/bin/initdb"

// Programs finds the folder of the server's programs.
func Programs(ctx context.Context) (string, error) {
	if debian, _ := filepath.Glob(debianInitdb); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	prefix, err := testenv.Environment{Name: "postgresql", Packages: []string{"postgresql"}}.Install(ctx, slog.Default())
	if errors.Is(err, testenv.ErrNoInstaller) {
		err = fmt.Errorf("set %s to a running server; or put initdb on PATH; or %w", urlVariable, err)
	}
	return filepath.Join(prefix, "bin"), err
}

func freePorts(ctx context.Context, count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		_, port, err := net.SplitHostPort(listener.Addr().String())
		if err := errors.Join(err, listener.Close()); err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}
