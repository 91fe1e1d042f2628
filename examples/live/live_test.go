package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

const actAsProgram = "ESTHREAD_TEST_ACT_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(actAsProgram) != "" {
		main()
		return
	}
	m.Run()
}

func TestTheReadmesProgramKeepsAnIndexLive(t *testing.T) {
	// The program names its index, and no other test uses that name.
	box, folder := servertest.NewSandbox(t), t.TempDir()
	require.NotContains(t, string(box.Do(http.MethodGet, "/products?ignore_unavailable=true", "")), "products", "the server has an index of that name")
	defer box.Do(http.MethodDelete, "/products-gen1?ignore_unavailable=true", "")
	binary, err := os.Executable()
	require.NoError(t, err)
	program := exec.CommandContext(t.Context(), binary)
	program.Dir, program.Stderr, program.Env = folder, os.Stderr, []string{actAsProgram + "=1", "ELASTICSEARCH_URL=" + box.Server.URL()}
	require.NoError(t, program.Start())

	db := sqlitetest.OpenFile(t, filepath.Join(folder, "shop.db"))
	for _, title := range []string{"Kettle", "Lamp"} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := db.ExecContext(t.Context(), "REPLACE INTO products VALUES (1, ?)", title)
			require.NoError(c, err)
			assert.Equal(c, map[string]string{"1": `{"id":1,"title":"` + title + `"}`}, box.Documents("products"))
		}, time.Minute, 300*time.Millisecond)
	}
	require.NoError(t, program.Process.Signal(os.Interrupt))
	require.NoError(t, program.Wait())
}
