package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/verify"
)

// openLog starts the item log in a file, if one is named.
func (a *app) openLog(path string, page verify.HTMLOptions) (log verify.Log, closeLog func() error, err error) {
	if path == "" {
		return nil, func() error { return nil }, nil
	}
	if path == "-" {
		a.outputIsTaken = true
		return verify.NewJSONLog(a.stdout), func() error { return nil }, nil
	}
	if err := a.setAside(path); err != nil {
		return nil, nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("--log: %w", err)
	}
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".html" && extension != ".htm" {
		return verify.NewJSONLog(file), file.Close, nil
	}
	html := verify.NewHTMLLog(file, page)
	return html, func() error { return cmp.Or(html.Close(), file.Close()) }, nil
}

// setAside renames an earlier log, which may hold the only copy of what its run overwrote.
func (a *app) setAside(path string) error {
	if err := a.refuseInput("--log", path); err != nil {
		return err
	}
	earlier, _ := os.Lstat(path)
	if earlier == nil || !earlier.Mode().IsRegular() || earlier.Size() == 0 {
		return nil
	}
	extension := filepath.Ext(path)
	kept := strings.TrimSuffix(path, extension) + earlier.ModTime().UTC().Format(".20060102T150405.000000") + extension
	if err := os.Rename(path, kept); err != nil {
		return fmt.Errorf("--log: %w", err)
	}
	a.notef("the earlier log is now %s", kept)
	return nil
}

func logFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "log", "", "write the item-by-item log to `FILE`: JSON lines, or a page if it ends in .html; - is standard output")
}
