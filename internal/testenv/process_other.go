//go:build !unix

package testenv

import "os/exec"

// Without a Unix shell there is no installation, and so no process to manage.

func ServerUser(string) (*Account, error)     { return nil, ErrNoInstaller }
func StartDetached(*exec.Cmd, *Account) error { return ErrNoInstaller }
func Exited(*exec.Cmd) bool                   { return true }
func KillGroup(*exec.Cmd)                     {}
