package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// bashCompletion finds the command among the words so far, and leaves a flag's value to the names of files.
const bashCompletion = `_esthread() {
	local i word flag command= words= flags
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		case "${command:+$command }$word" in
		%s) command="${command:+$command }$word" ;;
		esac
	done
	case "$command" in
%s	esac
	word=${COMP_WORDS[COMP_CWORD]}
	flag=${COMP_WORDS[COMP_CWORD-1]}
	[[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD-2]}
	[[ $word == = ]] && word=
	case "$flag" in
%s	esac
	[[ $word == -* ]] && words=$flags
	COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _esthread esthread
`

// choices has the values of the flags that take one of a few.
var choices = [][2]string{{"keep", "index thread"}, {"format", "ndjson geojson csv tsv"}, {"flatten", "all arrays one"}, {"dates", "dmy mdy text"}}

func setupCompletion(*pflag.FlagSet) action {
	return func(_ context.Context, a *app, args []string) (err error) {
		switch args[0] {
		case "bash":
			_, err = io.WriteString(a.stdout, a.forBash())
		case "zsh":
			_, err = io.WriteString(a.stdout, "autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n"+a.forBash())
		case "fish":
			_, err = io.WriteString(a.stdout, a.forFish())
		default:
			err = usagef("the shell is bash, zsh or fish, not %q", args[0])
		}
		return err
	}
}

// flagsOf gives those that a command's help lists.
func (a *app) flagsOf(c command) (all []*pflag.Flag) {
	flags := newFlagSet()
	c.setup(flags)
	flags.AddFlagSet(c.heeded(a.general))
	flags.VisitAll(func(flag *pflag.Flag) { all = append(all, flag) })
	return all
}

func firstWords(table []command) (words []string) {
	for _, c := range table {
		words = append(words, strings.Fields(c.name)[0])
	}
	return slices.Compact(words)
}

func (a *app) forBash() string {
	first := firstWords(a.table)
	names, cases, values := slices.Clone(first), fmt.Sprintf("\t'') words='%s' flags=--help ;;\n", strings.Join(first, " ")), ""
	for _, word := range first {
		if seconds := group(a.table, word); len(seconds) > 0 {
			cases += fmt.Sprintf("\t%s) words='%s' ;;\n", word, strings.Join(seconds, " "))
		}
	}
	for _, c := range a.table {
		var flags []string
		for _, flag := range a.flagsOf(c) {
			flags = append(flags, "--"+flag.Name)
		}
		if cases += fmt.Sprintf("\t'%s') flags='%s' ;;\n", c.name, strings.Join(flags, " ")); strings.Contains(c.name, " ") {
			names = append(names, "'"+c.name+"'")
		}
	}
	for _, choice := range choices {
		values += fmt.Sprintf("\t--%s) words='%s' ;;\n", choice[0], choice[1])
	}
	return fmt.Sprintf(bashCompletion, strings.Join(names, "|"), cases, values)
}

func (a *app) forFish() string {
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	var script strings.Builder
	for _, c := range a.table {
		words, before := strings.Fields(c.name), "__fish_use_subcommand"
		if len(words) > 1 {
			fmt.Fprintf(&script, "complete -c esthread -f -n %s -a %s\n", before, words[0])
			before = fmt.Sprintf("__fish_seen_subcommand_from %s; and not __fish_seen_subcommand_from %s", words[0], strings.Join(group(a.table, words[0]), " "))
		}
		last := words[len(words)-1]
		fmt.Fprintf(&script, "complete -c esthread -f -n '%s' -a %s -d '%s'\n", before, last, quoted(c.summary))
		for _, flag := range a.flagsOf(c) {
			_, usage := pflag.UnquoteUsage(flag)
			value := ""
			if at := slices.IndexFunc(choices, func(choice [2]string) bool { return choice[0] == flag.Name }); at >= 0 {
				value = " -x -a '" + choices[at][1] + "'"
			} else if flag.NoOptDefVal == "" {
				value = " -r"
			}
			fmt.Fprintf(&script, "complete -c esthread -n '__fish_seen_subcommand_from %s' -l %s%s -d '%s'\n", last, flag.Name, value, quoted(usage))
		}
	}
	return script.String()
}
