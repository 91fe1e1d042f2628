//go:build !unix

package estest

import "os/exec"

// Without a Unix shell there is no installation, and so no process to manage.

func serverUser(string) (*account, error)     { return nil, errNoInstaller }
func startDetached(*exec.Cmd, *account) error { return errNoInstaller }
func exited(*exec.Cmd) bool                   { return true }
func killGroup(*exec.Cmd)                     {}
