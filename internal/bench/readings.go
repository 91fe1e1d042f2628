package main

import (
	"fmt"
	"slices"
	"strings"
)

// quantity is something that is measured besides the cost of a process. Its name has the unit.
type quantity struct {
	name     string
	decimals int
}

// observation is one run's value of a quantity.
type observation struct {
	label
	quantity quantity
	value    float64
}

// readings are in the order in which they were taken.
type readings []observation

func (r readings) figure(of quantity, work, contender string) (values figure) {
	for _, one := range r {
		if one.quantity == of && one.label == (label{work, contender}) {
			values = append(values, one.value)
		}
	}
	return values
}

// markdown has a column for each contender.
func (r readings) markdown() string {
	if len(r) == 0 {
		return ""
	}
	contenders := slices.DeleteFunc(slices.Clone(contenderNames), func(name string) bool {
		return !slices.ContainsFunc(r, func(one observation) bool { return one.contender == name })
	})
	var text strings.Builder
	fmt.Fprintf(&text, "\n| Work | Quantity | %s |\n|---|---|%s\n", strings.Join(contenders, " | "), strings.Repeat("---|", len(contenders)))
	for i, row := range r {
		if slices.ContainsFunc(r[:i], func(earlier observation) bool { return earlier.work == row.work && earlier.quantity == row.quantity }) {
			continue
		}
		fmt.Fprintf(&text, "| %s | %s |", row.work, row.quantity.name)
		for _, contender := range contenders {
			fmt.Fprintf(&text, " %s |", r.figure(row.quantity, row.work, contender).format(row.quantity.decimals))
		}
		text.WriteString("\n")
	}
	return text.String()
}
