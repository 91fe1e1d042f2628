package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// script makes a cluster in a new folder and runs it until standard input closes, which the kernel
// sees to when the test process ends. A port that was taken meanwhile is passed over.
const script = `
trap '' INT HUP PIPE
bin=$1; shift
dir=$(mktemp -d /tmp/esthread-postgres.XXXXXX) || exit
trap '"$bin/pg_ctl" stop -D "$dir/data" -m immediate >/dev/null 2>&1; rm -rf "$dir"' EXIT
trap exit TERM
read -r password && echo "$password" >"$dir/password" || exit
"$bin/initdb" -D "$dir/data" -U postgres -A scram-sha-256 --pwfile="$dir/password" \
	-E UTF8 --locale=C --no-sync >/dev/null || exit
for port; do
	if "$bin/pg_ctl" start -D "$dir/data" -l "$dir/log" -w -t 300 -o "-p $port -c listen_addresses=127.0.0.1 \
		-c unix_socket_directories= -c fsync=off -c max_connections=200" </dev/null >/dev/null 2>&1; then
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

func start(ctx context.Context) (*url.URL, error) {
	bin, err := programs(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh", bin}, ports...)...)
	command.Dir = "/"
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	if lifeline, err = command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return nil, err
	}
	password := rand.Text()
	_, writeErr := fmt.Fprintln(lifeline, password)
	said, readErr := io.ReadAll(output)
	words := strings.Fields(string(said))
	if len(words) < 2 || words[len(words)-2] != "port" {
		return nil, errors.Join(fmt.Errorf("PostgreSQL in %s did not start: %s", bin, said), writeErr, readErr)
	}
	return &url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", password),
		Host: "127.0.0.1:" + words[len(words)-1], Path: "/postgres", RawQuery: "sslmode=disable",
	}, nil
}

// programs finds the folder of the server's programs.
func programs(ctx context.Context) (string, error) {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	return "", fmt.Errorf("install PostgreSQL, or set %s", urlVariable)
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
