package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/internal/testenv"
)

const elasticdumpVersion = "6.125.1"

// program builds a Go program when it is first needed. The peers take minutes to compile.
func (b *bench) program(ctx context.Context, name string) (string, error) {
	if path := b.programs[name]; path != "" {
		return path, nil
	}
	path := filepath.Join(b.folder, name)
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "./cmd/"+name)
	switch name {
	case "esthread":
		build = exec.CommandContext(ctx, "go", "-C", "../..", "build", "-o", path, "./examples/esthread")
	case elasticdump:
		cache, err := testenv.CacheFolder()
		if err != nil {
			return "", err
		}
		prefix := filepath.Join(cache, "elasticdump-"+elasticdumpVersion)
		path = filepath.Join(prefix, "node_modules", ".bin", name)
		build = exec.CommandContext(ctx, "npm", "install", "--prefix", prefix, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund",
			"elasticdump@"+elasticdumpVersion)
	}
	fmt.Fprintln(os.Stderr, "preparing", name)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", build, err, testenv.Tail(output))
	}
	b.programs[name] = path
	return path, nil
}

// output is the file with what the last process printed.
func (b *bench) output() string { return filepath.Join(b.folder, "output") }

// usageFile has what the last process cost.
func (b *bench) usageFile() string { return filepath.Join(b.folder, "usage") }

// metered is a command that leaves its cost in the usage file.
func (b *bench) metered(ctx context.Context, name string, arguments ...string) (*exec.Cmd, error) {
	meter, meterErr := b.program(ctx, "meter")
	program, programErr := b.program(ctx, name)
	if err := errors.Join(meterErr, programErr); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, meter, append([]string{b.usageFile(), program}, arguments...)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command, nil
}

// execute runs a program to its end, and gives what it cost.
func (b *bench) execute(ctx context.Context, name string, arguments ...string) (task.Usage, error) {
	return b.executeIn(ctx, "", name, arguments...)
}

func (b *bench) executeIn(ctx context.Context, folder, name string, arguments ...string) (usage task.Usage, err error) {
	command, err := b.metered(ctx, name, arguments...)
	if err != nil {
		return usage, err
	}
	// Truncating it instead would make some file systems write the new content out on closing.
	if err := os.RemoveAll(b.output()); err != nil {
		return usage, err
	}
	stdout, err := os.Create(b.output())
	if err != nil {
		return usage, err
	}
	defer stdout.Close()
	var stderr bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = folder, stdout, &stderr
	if err := command.Run(); err != nil {
		return usage, fmt.Errorf("%s: %w\n%s", name, err, testenv.Tail(stderr.Bytes()))
	}
	return readJSON[task.Usage](b.usageFile())
}

func readJSON[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// perform has one of the programs under cmd carry out a task.
func perform[Outcome any](ctx context.Context, b *bench, program string, t task.Task) (usage task.Usage, outcome Outcome, err error) {
	argument, err := json.Marshal(t)
	if err != nil {
		return usage, outcome, err
	}
	if usage, err = b.execute(ctx, program, string(argument)); err == nil {
		outcome, err = readJSON[Outcome](b.output())
	}
	return usage, outcome, err
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// measure keeps the cost of one piece of work, unless -only leaves its contender out. The work gets
// the start of its task, and must check its own result.
func (b *bench) measure(name label, work func(task.Task) (task.Usage, error)) error {
	if !b.runsContender(name.contender) {
		return nil
	}
	t := b.scratchTask()
	t.Profile = b.profilePrefix(name)
	usage, err := work(t)
	if err != nil {
		return fmt.Errorf("%s, %s: %w", name.work, name.contender, err)
	}
	if b.round > 0 {
		b.results.add(name, usage)
		fmt.Fprintf(os.Stderr, "run %d: %s, %s: %.2f s, %.2f s of CPU, %.0f MB\n",
			b.round, name.work, name.contender, wall(usage), cpu(usage), peak(usage))
	}
	return nil
}

// profilePrefix is empty unless profiles are wanted.
func (b *bench) profilePrefix(name label) string {
	if !b.profile {
		return ""
	}
	return filepath.Join(b.out, notInFileName.ReplaceAllString(name.work+" "+name.contender, "-"))
}

func (b *bench) runsContender(name string) bool {
	return len(b.only) == 0 || slices.Contains(b.only, name)
}

// scratchTask says where the indices and the database of a piece of work are.
func (b *bench) scratchTask() task.Task {
	return task.Task{
		URL: b.server.URL(), Index: b.scratchIndex(),
		Database: filepath.Join(b.scratchFolder(), "host.db"), Postgres: b.postgres,
	}
}

func (b *bench) scratchIndex() string  { return b.prefix + "-scratch" }
func (b *bench) scratchFolder() string { return filepath.Join(b.folder, "scratch") }

// inScratch runs steps until one fails, and then deletes the indices and the database that they made.
func (b *bench) inScratch(ctx context.Context, steps ...func() error) error {
	err := os.Mkdir(b.scratchFolder(), 0o700)
	for _, step := range steps {
		if err == nil {
			err = step()
		}
	}
	return errors.Join(err, os.RemoveAll(b.scratchFolder()), b.server.drop(ctx, b.scratchIndex()))
}

// inTurn runs every contender, beginning with another in each round.
func inTurn[Contender any](b *bench, contenders []Contender, run func(Contender) error) error {
	for i := range contenders {
		if err := run(contenders[(i+max(b.round-1, 0))%len(contenders)]); err != nil {
			return err
		}
	}
	return nil
}
