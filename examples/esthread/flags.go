package main

import (
	"strings"

	"github.com/spf13/pflag"
)

// checkValues refuses a flag that stands where another's value should, which pflag would take for
// that value: "--log --dry-run" would be a real run.
func checkValues(flags *pflag.FlagSet, args []string) error {
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		if flag := flags.Lookup(name); !isFlag || flag == nil || flag.NoOptDefVal != "" {
			continue
		}
		i++
		next, _, _ := strings.Cut(args[i], "=") // The rest can hold a password.
		if strings.HasPrefix(next, "--") || len(next) == 2 && next[0] == '-' && flags.ShorthandLookup(next[1:]) != nil {
			return usagef("--%s needs a value, and %s looks like a flag; give such a value as --%[1]s=VALUE", name, next)
		}
	}
	return nil
}

// givenValues holds what each flag of one value has been given so far.
type givenValues map[string]string

// add refuses a second value, which would replace the first. It quotes neither, as they can hold a password.
func (g givenValues) add(flag *pflag.Flag, value string) error {
	earlier, given := g[flag.Name]
	g[flag.Name] = value
	if _, repeats := flag.Value.(pflag.SliceValue); repeats || !given || earlier == value {
		return nil
	}
	if flag.Name == "indices" {
		return usagef("--indices is given twice, with different values; join them with a comma, as in --indices 'ships:starship, planets'")
	}
	return usagef("--%s is given twice, with different values; it takes one", flag.Name)
}
