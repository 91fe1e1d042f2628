package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
)

// onItems is an action whose first argument is the id of an item, and which so needs the thread to exist.
func onItems(act func(context.Context, *app, *sqlstore.Store, []string) error) action {
	return func(ctx context.Context, a *app, args []string) error {
		if a.threadFileIsMissing() {
			return fmt.Errorf("%s does not exist, so it has no item %q", a.thread, args[0])
		}
		store, _, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		return act(ctx, a, store, args)
	}
}

func setupThreadGet(flags *pflag.FlagSet) action {
	var options sqlstore.ExportOptions
	stampFlag(flags, &options.Stamp)
	return onItems(func(ctx context.Context, a *app, store *sqlstore.Store, ids []string) error {
		options.IDs = ids
		return store.ExportWith(ctx, a.stdout, options)
	})
}

func setupThreadSet(flags *pflag.FlagSet) action {
	unset := flags.StringArray("unset", nil, "remove the property of this `NAME`; may be repeated")
	return onItems(func(ctx context.Context, _ *app, store *sqlstore.Store, args []string) error {
		var properties []mapping.Member
		for _, assignment := range args[1:] {
			name, value, assigns := strings.Cut(assignment, "=")
			if !assigns || name == "" {
				return usagef("%q is not of the form NAME=JSON, as crew=2 is", assignment)
			}
			if !json.Valid([]byte(value)) {
				return usagef(`the value of %q is not JSON; text needs double quotes that the shell leaves alone, as in %s='"some text"'`, name, name)
			}
			properties = append(properties, mapping.Member{Name: name, Value: json.RawMessage(strings.TrimSpace(value))})
		}
		for _, name := range *unset {
			properties = append(properties, mapping.Member{Name: name})
		}
		if len(properties) == 0 {
			return usagef("thread set needs NAME=JSON, or --unset NAME")
		}
		return store.Set(ctx, args[0], properties...)
	})
}

func linkOf(args []string) mapping.Link {
	return mapping.Link{Source: args[0], Name: args[1], Target: args[2]}
}

func setupThreadLink(*pflag.FlagSet) action {
	return onItems(func(ctx context.Context, _ *app, store *sqlstore.Store, args []string) error {
		return store.Put(ctx, nil, linkOf(args))
	})
}

func setupThreadUnlink(*pflag.FlagSet) action {
	return onItems(func(ctx context.Context, _ *app, store *sqlstore.Store, args []string) error {
		link := linkOf(args)
		links, err := store.Links(ctx, link.Source)
		if err == nil && !slices.Contains(links, link) {
			err = fmt.Errorf("there is no link %q from %q to %q; thread get shows an item's links", link.Name, link.Source, link.Target)
		}
		if err != nil {
			return err
		}
		return store.Unlink(ctx, link)
	})
}

func setupThreadDelete(*pflag.FlagSet) action {
	return onItems(func(ctx context.Context, _ *app, store *sqlstore.Store, ids []string) error {
		if err := store.Delete(ctx, ids...); err != nil {
			return fmt.Errorf("delete: %w; no item was deleted", err)
		}
		return nil
	})
}
