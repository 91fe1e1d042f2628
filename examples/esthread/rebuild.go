package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// rebuilding holds the flags of rebuild.
type rebuilding struct {
	options                   adapter.RebuildOptions
	rollback, retire, abandon bool
	schema, log               string
}

func setupRebuild(flags *pflag.FlagSet) action {
	var r rebuilding
	flags.BoolVar(&r.rollback, "rollback", false, "go back to the generation before the live one")
	flags.BoolVar(&r.retire, "retire", false, "delete the generations that are kept beside the live one")
	flags.BoolVar(&r.abandon, "abandon", false, "delete the generation of a rebuild that is unfinished or was rolled back")
	flags.BoolVar(&r.options.Force, "force", false, "rebuild even an index that has its settings and mappings")
	flags.BoolVar(&r.options.TakeOver, "take-over", false, "delete a plain index that has the alias's name; there is then no rollback")
	flags.StringVar(&r.schema, "schema", "", "JSON `FILE` with the settings and mappings of INDEX, for a mirror with no views")
	flags.BoolVar(&r.options.AllowMassDelete, "allow-mass-delete", false, "carry out held deletes, which otherwise stop a swap")
	logFlag(flags, &r.log)
	return func(ctx context.Context, a *app, args []string) error {
		if len(args) > 0 {
			r.options.Index = args[0]
		}
		builds := r.options.Force || r.options.TakeOver || r.schema != ""
		chosen := slices.DeleteFunc([]bool{r.rollback, r.retire, r.abandon, builds}, func(set bool) bool { return !set })
		switch {
		case len(chosen) > 1:
			return usagef("--rollback, --retire and --abandon each stand alone, without --force, --take-over or --schema")
		case !a.mirror && a.config == "":
			return usagef("rebuild is for a mirror, and there is no %s here: give --config, or --mirror", defaultSettingsFile)
		case !a.mirror:
			return usagef("rebuild is for a mirror, with views or --mirror; change any other index by \"esthread copy\" with --swap")
		case r.schema != "" && (len(args) == 0 || len(a.views) > 0):
			return usagef("--schema needs an INDEX, and does not go with views, which have their own settings and mappings")
		case len(a.views) == 0 && r.schema == "" && !r.rollback && !r.retire && !r.abandon:
			return usagef("a mirror with no views needs an INDEX and --schema, with its new settings and mappings")
		}
		return r.run(ctx, a)
	}
}

func (r rebuilding) run(ctx context.Context, a *app) error {
	client, err := a.connect()
	if err != nil {
		return err
	}
	schema, err := a.readDefinition(ctx, r.schema)
	if err != nil {
		return err
	}
	config, err := a.channelConfig(ctx, refuse)
	if err != nil {
		return err
	}
	if parts, _ := mapping.ParseObject(schema); schema != nil {
		config.Declared[r.options.Index] = adapter.Declaration{Settings: parts.Get("settings"), Mappings: parts.Get("mappings")}
	}
	config.Transport, config.Logger = client, a.waitLogger()
	channel, err := newChannel(config)
	if err != nil {
		return err
	}
	var closeLog func() error
	if r.options.Log, closeLog, err = a.openLog(r.log, verify.HTMLOptions{Title: "rebuild of " + a.channel}); err != nil {
		return err
	}
	var finish func()
	r.options.OnProgress, finish = a.showProgress()
	report, err := r.carryOut(ctx, channel)
	finish()
	return cmp.Or(err, closeLog(), a.printReport(report))
}

func (r rebuilding) carryOut(ctx context.Context, channel *adapter.Channel) (adapter.Report, error) {
	switch {
	case r.rollback:
		return channel.Rollback(ctx, r.options.GenerationOptions)
	case r.retire:
		return channel.Retire(ctx, r.options.GenerationOptions)
	case r.abandon:
		return channel.Abandon(ctx, r.options.GenerationOptions)
	}
	return channel.Rebuild(ctx, r.options)
}
