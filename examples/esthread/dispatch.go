package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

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
		return chosen, flagError(err)
	case !found && help && (len(words) == 0 || len(group(table, words[0])) > 0):
		return chosen, printOverview(a.stdout, table, general)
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
		return chosen, flagError(err)
	}
	args = flags.Args()[len(strings.Fields(chosen.name)):]
	if err := chosen.checkArguments(args); err != nil {
		return chosen, err
	}
	if chosen.name != "version" {
		if err := a.loadSettings(ctx); err != nil {
			return chosen, err
		}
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
	return usagef("unknown command %q", words[0])
}

// flagError leaves out the value of a flag with one dash, which can be a URL with a password.
func flagError(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		name, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		return usagef("unknown flag: -%s (flags begin with two dashes; put -- before an argument that begins with one)", name)
	}
	return usageError{err}
}

const helpWidth = 110

const helpFooter = `
The FILE of write, thread import, --schema and --shapes may be - for standard input.
Credentials come from ELASTICSEARCH_USERNAME and ELASTICSEARCH_PASSWORD, or ELASTICSEARCH_API_KEY.
Exit status: 0 succeeded or warnings; 1 partial, failed or canceled; 2 wrong usage; 3 verify or diff found differences.
`

// describe blanks the optional value that pflag shows after every switch, and keeps the columns.
func describe(flags *pflag.FlagSet) string {
	const noise = "[=true|false]"
	return strings.ReplaceAll(flags.FlagUsagesWrapped(helpWidth), noise, strings.Repeat(" ", len(noise)))
}

func printOverview(out io.Writer, table []command, general *pflag.FlagSet) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(columns, "Usage: esthread COMMAND [flags]\n\nCommands:\n")
	for _, listed := range table {
		_, _ = fmt.Fprintf(columns, "  %s %s\t%s\n", listed.name, listed.args, listed.summary)
	}
	_, _ = fmt.Fprintf(columns, "\nGeneral flags:\n%s%s", describe(general), helpFooter)
	return columns.Flush()
}

func printHelp(out io.Writer, chosen command, own, general *pflag.FlagSet) error {
	text := fmt.Sprintf("Usage: %s [flags]\n\n%s\n", strings.TrimSpace(chosen.invocation()+" "+chosen.args), chosen.summary)
	if own.HasFlags() {
		text += "\nFlags:\n" + describe(own)
	}
	_, err := fmt.Fprintf(out, "%s\nGeneral flags:\n%s%s", text, describe(general), helpFooter)
	return err
}
