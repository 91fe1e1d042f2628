package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"
)

func setupVersion(*pflag.FlagSet) action {
	return func(_ context.Context, a *app, _ []string) error {
		built := struct {
			Version string `json:"version"`
			Go      string `json:"go"`
		}{"(unknown)", runtime.Version()}
		if build, known := debug.ReadBuildInfo(); known {
			built.Version = build.Main.Version
		}
		if a.json {
			return jsonLines(a.stdout).Encode(built)
		}
		_, err := fmt.Fprintln(a.stdout, "esthread", built.Version, built.Go)
		return err
	}
}
