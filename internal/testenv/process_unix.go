//go:build unix

package testenv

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

// ServerUser returns nil unless we are root, which the servers refuse. Then it gives the folder to
// the user nobody, and returns that.
func ServerUser(folder string) (*Account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("the server refuses root, and there is no other user to run it: %w", err)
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
	return &Account{uint32(uid), uint32(gid)}, fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(path, uid, gid)
	})
}

// StartDetached gives the command a session of its own, out of reach of a signal to our group.
func StartDetached(command *exec.Cmd, as *Account) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if as != nil {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: as.user, Gid: as.group}
	}
	return command.Start()
}

// Exited polls, because a goroutine in Wait would show in the caller's check for leaks.
func Exited(command *exec.Cmd) bool {
	reaped, err := syscall.Wait4(command.Process.Pid, nil, syscall.WNOHANG, nil)
	return reaped > 0 || errors.Is(err, syscall.ECHILD)
}

// KillGroup ends a detached command and its children.
func KillGroup(command *exec.Cmd) {
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	_ = command.Wait()
}
