package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testenv"
)

var pgbenchRate = regexp.MustCompile(`(?m)^tps = ([0-9.]+)`)

// pgbench commits the shop's changes, and gives the rate that it reached. A rate of zero is no limit.
func (t *trial) pgbench(ctx context.Context, rate int, span time.Duration) (float64, error) {
	programs, err := pgtest.Programs(ctx)
	if err != nil {
		return 0, err
	}
	arguments := []string{
		"--no-vacuum", "--file=-", "--client=4", "--max-tries=5",
		fmt.Sprint("--define=products=", t.products), fmt.Sprint("--time=", max(int(span.Seconds()), 1)),
	}
	if rate > 0 {
		arguments = append(arguments, fmt.Sprint("--rate=", rate))
	}
	command := exec.CommandContext(ctx, filepath.Join(programs, "pgbench"), append(arguments, t.postgres)...)
	command.Stdin = strings.NewReader(shop.Changes)
	output, err := command.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("pgbench: %w\n%s", err, testenv.Tail(output))
	}
	reached := pgbenchRate.FindSubmatch(output)
	if reached == nil {
		return 0, fmt.Errorf("pgbench gave no rate:\n%s", testenv.Tail(output))
	}
	return strconv.ParseFloat(string(reached[1]), 64)
}

// costOfCapture runs with no follower, which would take the host's cores. It leaves the index behind.
func (t *trial) costOfCapture(ctx context.Context) error {
	const on, off = "ENABLE", "DISABLE"
	span := t.loadTime / 5
	if _, err := t.pgbench(ctx, 0, span); err != nil { // To fill the caches.
		return err
	}
	rates := map[string]float64{}
	// In this order a steady drift cancels out.
	for _, state := range []string{on, off, off, on} {
		for _, table := range shop.Tables {
			if _, err := t.db.ExecContext(ctx, "ALTER TABLE "+table+" "+state+" TRIGGER USER"); err != nil {
				return err
			}
		}
		rate, err := t.pgbench(ctx, 0, span)
		if err != nil {
			return err
		}
		rates[state] += rate / 2
	}
	t.note(unthrottled, commitRate, rates[on])
	t.note(unthrottled, bareCommitRate, rates[off])
	return nil
}
