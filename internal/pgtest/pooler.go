package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testenv"
)

// poolerScript runs PgBouncer until standard input closes.
const poolerScript = `"$1" pgbouncer.ini </dev/null & read -r _; kill -KILL $!; wait`

const poolerSettings = `[databases]
pooled = host=%s port=%s dbname=%s user='%s' password='%s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
log_connections = 0
log_disconnections = 0
`

// PooledURL is [URL] behind a PgBouncer in transaction mode, which shares that many connections to the
// server among its clients, and does not track their prepared statements.
func PooledURL(t testing.TB, connections int) string {
	t.Helper()
	program, _ := exec.LookPath("pgbouncer")
	program = cmp.Or(program, "/usr/sbin/pgbouncer")
	banner, err := exec.CommandContext(t.Context(), program, "--version").Output()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("PgBouncer is not installed, and only root can install it")
	}
	require.NoError(t, err, "install PgBouncer, as .ci/install test does")
	server, err := url.Parse(URL(t))
	require.NoError(t, err)
	ports, err := freePorts(t.Context(), 1)
	require.NoError(t, err)

	serverPassword, _ := server.User.Password()
	settings := fmt.Sprintf(poolerSettings, server.Hostname(), cmp.Or(server.Port(), "5432"), server.Path[1:],
		server.User.Username(), strings.ReplaceAll(cmp.Or(serverPassword, "none"), "'", "''"), ports[0], connections)
	var major, minor int
	if _, _ = fmt.Sscanf(string(banner), "PgBouncer %d.%d", &major, &minor); major > 1 || minor >= 21 {
		settings += "max_prepared_statements = 0\n"
	}
	password := rand.Text()
	runPooler(t, program, map[string]string{"pgbouncer.ini": settings, "users.txt": `"client" "` + password + `"` + "\n"})

	address := "127.0.0.1:" + ports[0]
	require.Eventually(t, func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 10*time.Millisecond, "PgBouncer does not listen")
	return "postgres://client:" + password + "@" + address + "/pooled?sslmode=disable"
}

func runPooler(t testing.TB, program string, files map[string]string) {
	t.Helper()
	folder, err := os.MkdirTemp("/tmp", "esthread-pgbouncer-") //nolint:usetesting // Another user must be able to enter it.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	user, err := testenv.ServerUser(folder)
	require.NoError(t, err)
	for name, text := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.NoError(t, os.Chmod(path, 0o644)) // For the folder's owner, who alone can enter it.
	}
	command := exec.CommandContext(context.WithoutCancel(t.Context()), "/bin/sh", "-c", poolerScript, "pgtest", program)
	command.Dir, command.Stderr = folder, t.Output()
	input, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, testenv.StartDetached(command, user))
	t.Cleanup(func() {
		_ = input.Close()
		_ = command.Wait()
	})
}
