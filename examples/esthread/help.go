package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const helpWidth = 80

const glossary = `Words:
  thread   Your own store of items, here a SQLite file or a PostgreSQL database
  channel  A named tie between some indices and the thread, or your tables
  shape    An item's type, which chooses its index and the fields that pass
`

const (
	overviewFooter = `Run "esthread COMMAND --help" for its flags and an example. ` +
		"Exit status: 0 succeeded or warnings; 1 partial, failed or canceled; 2 wrong usage; 3 verify or diff found differences."
	credentials = "Credentials come from ELASTICSEARCH_USERNAME and ELASTICSEARCH_PASSWORD, or ELASTICSEARCH_API_KEY."
)

// wrapped breaks text between words. The first line begins with a label, and the others are indented.
func wrapped(label string, indent int, text string) string {
	var lines strings.Builder
	line := label + strings.Repeat(" ", max(indent-len(label), 0))
	if indent > 0 && len(label) > indent-2 {
		lines.WriteString(label + "\n")
		line = strings.Repeat(" ", indent)
	}
	for _, word := range strings.Fields(text) {
		if len(line) > indent && len(line)+len(word) > helpWidth {
			lines.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", indent)
		}
		line += word + " "
	}
	return lines.String() + strings.TrimRight(line, " ") + "\n"
}

// describe lists flags. The listing of pflag leaves too little room beside a long name.
func describe(flags *pflag.FlagSet) string {
	const indent = 28
	var text strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		label := "  --" + flag.Name
		if flag.Shorthand != "" {
			label = "  -" + flag.Shorthand + ", --" + flag.Name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		text.WriteString(wrapped(strings.TrimRight(label+" "+value, " "), indent, usage))
	})
	return text.String()
}

// heeded gives those of the general flags that a command uses.
func (c command) heeded(general *pflag.FlagSet) *pflag.FlagSet {
	used := newFlagSet()
	general.VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(c.uses, flag.Name) || flag.Name == "help" {
			used.AddFlag(flag)
		}
	})
	return used
}

func printOverview(out io.Writer, table []command) error {
	const indent = 22
	text := "Usage: esthread COMMAND [flags]\n"
	for _, listed := range table {
		if listed.heading != "" {
			text += "\n" + listed.heading + ":\n"
		}
		text += wrapped("  "+listed.name, indent, listed.summary)
	}
	_, err := fmt.Fprintf(out, "%s\n%s\n%s", text, glossary, wrapped("", 0, overviewFooter))
	return err
}

func printHelp(out io.Writer, chosen command, own, general *pflag.FlagSet) error {
	text := fmt.Sprintf("Usage: %s [flags]\n\n%s", strings.TrimSpace(chosen.invocation()+" "+chosen.args), wrapped("", 0, chosen.summary+"."))
	text += "\nExample:\n  " + strings.ReplaceAll(chosen.example, "\n", "\n  ") + "\n"
	if own.HasFlags() {
		text += "\nFlags:\n" + describe(own)
	}
	text += "\nGeneral flags:\n" + describe(chosen.heeded(general))
	if slices.Contains(chosen.uses, "thread") {
		text += "\n" + glossary
	}
	if slices.Contains(chosen.uses, "url") {
		text += "\n" + wrapped("", 0, credentials)
	}
	_, err := io.WriteString(out, text)
	return err
}
