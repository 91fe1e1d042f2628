package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// pairFlags holds what copy and diff share.
type pairFlags struct{ to, toCACert, toClientCert, toClientKey, mappingType, log string }

func (p *pairFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&p.to, "to", "", "the second index's server, if it is another: a `URL`, with its secrets in variables that begin with ELASTICSEARCH_TO_")
	flags.StringVar(&p.toCACert, "to-ca-cert", "", "PEM `FILE` of the second server's certificate authority (default: that of --ca-cert)")
	flags.StringVar(&p.toClientCert, "to-client-cert", "", "PEM `FILE` of the certificate to show the second server")
	flags.StringVar(&p.toClientKey, "to-client-key", "", "PEM `FILE` of its key (default: the certificate's file)")
	flags.StringVar(&p.mappingType, "type", "", "the first index's mapping type, by `NAME`, on Elasticsearch 6.8")
	logFlag(flags, &p.log)
}

func (p *pairFlags) endpoints(a *app, names []string) (first, second adapter.Endpoint, err error) {
	if slices.ContainsFunc(names, namesAServer.MatchString) {
		return first, second, usagef("a URL stands where an index should: the servers belong after --url and --to")
	}
	first, second = adapter.Endpoint{Index: names[0], Type: p.mappingType}, adapter.Endpoint{Index: names[1]}
	if first.Transport, err = a.connect(); err != nil || p.to == "" {
		return first, second, err
	}
	second.Transport, err = a.connectTo(connect.Config{
		URL: p.to, CACertFile: cmp.Or(p.toCACert, a.caCert), ClientCertFile: p.toClientCert, ClientKeyFile: p.toClientKey,
	}, "ELASTICSEARCH_TO_")
	return first, second, err
}

// run gives work its log and its bar.
func (p *pairFlags) run(a *app, verb string, names []string, work func(adapter.PairOptions) error) error {
	page := verify.HTMLOptions{Title: fmt.Sprintf("%s of %s and %s", verb, names[0], names[1]), IndexName: names[0], ThreadName: names[1]}
	if names[0] == names[1] {
		page.ThreadName += " on the second cluster"
	}
	log, closeLog, err := a.openLog(p.log, page)
	if err != nil {
		return err
	}
	show, finish := a.showProgress()
	err = work(adapter.PairOptions{Log: log, OnProgress: show, BatchSize: a.batchSize, Retry: a.retries(), SilenceLimit: a.silence, Logger: a.waitLogger()})
	finish()
	return cmp.Or(err, closeLog())
}

func setupCopy(flags *pflag.FlagSet) action {
	var (
		pair          pairFlags
		options       adapter.CopyOptions
		schema, query string
	)
	pair.declare(flags)
	flags.StringVar(&schema, "schema", "", "JSON `FILE` with the target's settings, mappings or both, in place of the source's")
	flags.StringVar(&query, "query", "", "copy only the documents that match this `JSON`, or that in @FILE")
	flags.BoolVar(&options.Merge, "merge", false, "write into a target that holds other documents, and over those with the same ids")
	flags.BoolVar(&options.AllowMassDelete, "allow-mass-delete", false, "allow deleting more than half of the copied documents")
	flags.BoolVar(&options.Follow, "follow", false, "go on copying each change until stopped, or until the swap")
	flags.StringVar(&options.Swap, "swap", "", "then block writes for a moment, and move this `ALIAS` and the source's others to the target")
	flags.BoolVar(&options.TakeOver, "take-over", false, "let --swap name the source itself, which is then deleted")
	flags.DurationVar(&options.BlockLimit, "block-limit", 0, "give the swap up if writes are blocked for this `DURATION` (default 30s)")
	return func(ctx context.Context, a *app, names []string) error {
		source, target, err := pair.endpoints(a, names)
		if err != nil {
			return err
		}
		if query, err = a.readQuery(ctx, query); err != nil {
			return err
		}
		if options.Query, err = bareQuery(query); err != nil {
			return usagef("--query: %v", err)
		}
		if options.Schema, err = a.readDefinition(ctx, schema); err != nil {
			return err
		}
		if options.Ledger, err = a.openLedger(ctx, create); err != nil {
			return err
		}
		var report adapter.Report
		err = pair.run(a, "copy", names, func(shared adapter.PairOptions) (err error) {
			if options.PairOptions = shared; options.Follow {
				options.Logger = a.messageLogger()
			}
			report, err = adapter.Copy(ctx, source, target, options)
			return err
		})
		if report.State == "" {
			return err
		}
		printed := a.printCopy(report, names)
		if err == nil && options.Swap != "" {
			a.notef("%q leads to %q; an old index that is left takes no writes", options.Swap, target.Index)
		}
		return cmp.Or(err, printed)
	}
}

// bareQuery takes a query, or a search's body with nothing else.
func bareQuery(text string) (json.RawMessage, error) {
	body, _, err := searchBody(text)
	members, _ := mapping.ParseObject(body)
	if slices.ContainsFunc(members, func(member mapping.Member) bool { return member.Name != "query" }) {
		return nil, errors.New(`a copy takes whole documents in any order, so it can have only "query"`)
	}
	return members.Get("query"), err
}

func (a *app) printCopy(report adapter.Report, names []string) error {
	a.printMessages(report)
	if a.json {
		return jsonLines(a.reports()).Encode(report)
	}
	return a.printCounts(fmt.Sprintf("copy of %s to %s: %s", names[0], names[1], report.State),
		[]string{"created", "updated", "deleted", "unchanged", "failed"},
		countRow{"documents", []int64{report.Created, report.Updated, report.Deleted, report.Unchanged, report.Failed}})
}
