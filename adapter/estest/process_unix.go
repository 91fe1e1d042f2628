//go:build unix

package estest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// serverUser returns nil unless we are root, which OpenSearch refuses. Then it gives the folder to
// the user nobody, and returns that.
func serverUser(folder string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("OpenSearch refuses root, and there is no other user to run it: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return &account{uint32(uid), uint32(gid)}, fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(path, uid, gid)
	})
}

// startDetached gives the command a session of its own, out of reach of a signal to our group.
func startDetached(command *exec.Cmd, as *account) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if as != nil {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: as.user, Gid: as.group}
	}
	return command.Start()
}

// exited polls, because a goroutine in Wait would show in the caller's check for leaks.
func exited(command *exec.Cmd) bool {
	reaped, err := syscall.Wait4(command.Process.Pid, nil, syscall.WNOHANG, nil)
	return reaped > 0 || errors.Is(err, syscall.ECHILD)
}

func killGroup(command *exec.Cmd) {
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	_ = command.Wait()
}
