//go:build linux && faults

package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

const (
	ownMountsVariable = "ESTHREAD_FAULTTEST_OWN_MOUNTS"
	diskBytes         = 16 << 20
	fillsOfEach       = 3
)

// The test runs itself again in namespaces of its own, where any user can mount a small disk that no
// other process sees. The same pool of connections has to work again once there is room.
func TestADiskThatIsReallyFull(t *testing.T) {
	t.Parallel()
	if os.Getenv(ownMountsVariable) != "" {
		for _, op := range writingOperations {
			for _, step := range spread(fillsOfEach, len(undisturbed(t, setting{}, op).steps)-1) {
				t.Run(string(op), func(t *testing.T) { fillDiskAt(t, op, step) })
			}
		}
		return
	}
	program, err := os.Executable()
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), ownMountsVariable+"=yes", "ESTHREAD_TEST_URL="+estest.Start(t).URL())
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := command.CombinedOutput()
	require.NoError(t, err, "this test needs user namespaces\n%s", output)
	for range fillsOfEach * len(writingOperations) {
		count("full disks")
	}
}

func fillDiskAt(t *testing.T, op operation, step int) {
	disk := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", diskBytes)))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(disk, 0)) })
	w, ballast := newWorld(t, setting{folder: disk}), filepath.Join(disk, "ballast")

	var filled error
	_, err := w.attempt(t.Context(), op, w.config(w.server), at(step, func() { filled = os.WriteFile(ballast, make([]byte, diskBytes), 0o600) }))
	require.ErrorIs(t, filled, syscall.ENOSPC)
	require.Error(t, err)
	require.Regexp(t, "disk is full|no space left", err.Error())

	require.NoError(t, os.Remove(ballast))
	w.requireSoundDatabase()
	// The item log is on this disk too, and may end in half a line.
	_, err = w.log.WriteString("\n")
	require.NoError(t, err)
	w.converges(op)
}
