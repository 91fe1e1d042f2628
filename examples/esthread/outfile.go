package main

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

func outputFlag(flags *pflag.FlagSet) *string {
	return flags.StringP("output", "o", "", "write to `FILE`, with gzip if it ends in .gz (default: standard output)")
}

func isGzipName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }

// extensionOf is in lower case, and looks past a .gz.
func extensionOf(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

var workbookExtensions = []string{".xlsx", ".xls", ".ods"}

func isStandardStream(path string) bool { return path == "" || path == "-" }

// refuseInput keeps a command from writing over a file that it reads.
func (a *app) refuseInput(what, path string) error {
	existing, _ := os.Stat(path)
	for _, input := range []string{a.thread, a.database, a.config, a.shapes, a.caCert, a.clientCert, a.clientKey} {
		if other, _ := os.Stat(input); os.SameFile(existing, other) {
			return usagef("%s names %s, which this command reads", what, input)
		}
	}
	return nil
}

// writeTo gives write standard output or a file. That takes the place of an earlier one only once it is whole.
func (a *app) writeTo(path string, gzipped bool, write func(io.Writer) error) error {
	if gzipped {
		return a.writeTo(path, false, func(out io.Writer) error {
			packer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
			if err := write(packer); err != nil {
				return err
			}
			return packer.Close()
		})
	}
	if isStandardStream(path) {
		return write(a.stdout)
	}
	if err := a.refuseInput("the output", path); err != nil {
		return err
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(path, "/dev/") {
		path = linked
	}
	partial, mode := fmt.Sprintf("%s.%d.partial", path, os.Getpid()), os.FileMode(0o666)
	if earlier, err := os.Lstat(path); err == nil && earlier.Mode().IsRegular() {
		mode = earlier.Mode().Perm()
	} else if err == nil {
		partial = path // A device or a pipe is written through.
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	if err = write(file); partial == path {
		return cmp.Or(err, file.Close())
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(partial)
		return err
	}
	return os.Rename(partial, path)
}
