package main

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/spf13/pflag"
)

func setupVersion(*pflag.FlagSet) action {
	return func(_ context.Context, a *app, _ []string) error {
		version := "(unknown)"
		if build, known := debug.ReadBuildInfo(); known {
			version = build.Main.Version + " " + build.GoVersion
		}
		_, err := fmt.Fprintln(a.stdout, "esthread", version)
		return err
	}
}
