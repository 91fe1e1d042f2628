package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// command is one row of the table.
type command struct {
	// name is one word or two.
	name string
	// args is both help and rule: "INDEX FILE" takes two arguments, "INDEX..." one or more, and
	// "[ID...]" any number.
	args    string
	summary string
	example string
	// heading begins a group of commands in the overview.
	heading string
	// uses names the general flags that it heeds. It accepts all.
	uses []string
	// setup declares the command's own flags, and returns what runs once they are parsed.
	setup func(flags *pflag.FlagSet) action
}

type action func(ctx context.Context, a *app, args []string) error

func (c command) invocation() string { return strings.TrimSpace("esthread " + c.name) }

func (c command) checkArguments(args []string) error {
	names := strings.Fields(c.args)
	most := len(names)
	if strings.Contains(c.args, "...") {
		most = math.MaxInt
	}
	switch {
	case len(args) < len(names)-strings.Count(c.args, "["):
		return usagef("%s needs %s", c.name, strings.Join(names[len(args):], " "))
	case len(args) > most && most == 0:
		stray := strconv.Quote(args[0])
		if all := strings.Join(args, " "); strings.Contains(all, "@") || namesAServer.MatchString(all) {
			stray = "what may be a URL" // It can hold a password.
		}
		return usagef("%s takes no arguments, but got %s; put quotes around a value with spaces, as in --indices 'ships, planets'", c.name, stray)
	case len(args) > most:
		return usagef("%s takes only %s, but got %d arguments", c.name, c.args, len(args))
	}
	return nil
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("esthread", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags
}

// dispatch runs the command that args name, and returns it. That is zero if they name none.
func (a *app) dispatch(ctx context.Context, table []command, args []string) (command, error) {
	if slices.Equal(args, []string{"--version"}) {
		args = []string{"version"}
	}
	general := a.generalFlags()
	a.general = general
	words, help, err := skim(table, general, args)
	if len(words) > 0 && words[0] == "help" {
		words, help = words[1:], true
	}
	chosen, found := find(table, words)
	switch {
	case err != nil:
		return chosen, flagError(err, general)
	case !found && help && (len(words) == 0 || len(group(table, words[0])) > 0):
		return chosen, printOverview(a.stdout, table)
	case !found:
		return chosen, unknownCommand(table, words)
	}

	flags := newFlagSet()
	act := chosen.setup(flags)
	if help {
		return chosen, printHelp(a.stdout, chosen, flags, general)
	}
	flags.AddFlagSet(general)
	if err := flags.Parse(args); err != nil {
		return chosen, flagError(err, flags)
	}
	args = flags.Args()[len(strings.Fields(chosen.name)):]
	if err := chosen.checkArguments(args); err != nil {
		return chosen, err
	}
	if a.table = table; chosen.name != "version" && chosen.name != "completion" {
		if err := a.loadSettings(ctx); err != nil {
			return chosen, err
		}
	}
	if ctx, err = a.limitTime(ctx); err != nil {
		return chosen, err
	}
	return chosen, act(ctx, a, args)
}

// skim returns what in args is neither a flag nor a flag's value. It needs the flags of every
// command, since they can come before the command's name.
func skim(table []command, general *pflag.FlagSet, args []string) (words []string, help bool, err error) {
	all := newFlagSet()
	all.AddFlagSet(general)
	for _, candidate := range table {
		flags := newFlagSet()
		candidate.setup(flags)
		all.AddFlagSet(flags)
	}
	given := givenValues{}
	var repeated error
	err = all.ParseAll(args, func(flag *pflag.Flag, value string) error {
		help = help || flag.Name == "help"
		repeated = cmp.Or(repeated, given.add(flag, value))
		return nil
	})
	return all.Args(), help, cmp.Or(checkValues(all, args), err, repeated)
}

func find(table []command, words []string) (command, bool) {
	for _, candidate := range table {
		name := strings.Fields(candidate.name)
		if len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return candidate, true
		}
	}
	return command{}, false
}

// group returns the second words of the commands that begin with first.
func group(table []command, first string) []string {
	var seconds []string
	for _, candidate := range table {
		if second, ok := strings.CutPrefix(candidate.name, first+" "); ok {
			seconds = append(seconds, second)
		}
	}
	return seconds
}

func unknownCommand(table []command, words []string) error {
	if len(words) == 0 {
		return usagef("no command was given")
	}
	if seconds := group(table, words[0]); len(seconds) > 0 {
		return usagef("%s needs one of: %s", words[0], strings.Join(seconds, ", "))
	}
	if strings.ContainsAny(words[0], ":@") {
		return usagef("a URL stands where the command should: it belongs after --url or --thread")
	}
	if name, likely := nearest(words[0], firstWords(table)); likely {
		return usagef("unknown command %q; the nearest one is %q", words[0], name)
	}
	return usagef("unknown command %q", words[0])
}

// flagError leaves out the value of a flag with one dash, which can be a URL with a password.
func flagError(err error, known *pflag.FlagSet) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	if unknown.GetSpecifiedShortnames() != "" {
		name, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		return usagef("unknown flag: -%s (flags begin with two dashes; put -- before an argument that begins with one)", name)
	}
	var names []string
	known.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, likely := nearest(unknown.GetSpecifiedName(), names); likely {
		return usagef("%w; the nearest one is --%s", err, name)
	}
	return usageError{err}
}
