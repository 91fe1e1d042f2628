package pgtest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		_, err := Open(t).ExecContext(t.Context(), "CREATE TABLE once (n int)")
		require.NoError(t, err)
	}
}

func TestServerEndsWithAKilledProcess(t *testing.T) {
	const childVariable = "PGTEST_CHILD"
	if os.Getenv(childVariable) != "" {
		var folder string
		require.NoError(t, Open(t).QueryRowContext(t.Context(), "SHOW data_directory").Scan(&folder))
		fmt.Println(folder)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1", urlVariable+"=")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	folder := strings.TrimSpace(line)
	require.DirExists(t, folder)

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(folder)
		return os.IsNotExist(err)
	}, time.Minute, 20*time.Millisecond)
}
