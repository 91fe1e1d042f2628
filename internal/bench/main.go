// Bench measures esthread beside its peers on a real server, and prints each ratio beside its target.
// Run it with "make bench". README.md describes the suites.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	url, out        string
	suites          []suite
	documents, runs int
	profile         bool
	only            []string
	link            link
	liveFlags       liveOptions
	// liveRuns is runs for the live suites.
	liveRuns int
}

// suite is a set of measurements that are taken in turn, once in each run.
type suite struct {
	name     string
	optional bool
	// brief says that a tenth of the documents is over before the server has compiled its code for them.
	brief bool
	// live says that the size is in products, and that one run is usual.
	live bool
	run  func(b *bench, ctx context.Context, documents int) error
}

var suites = []suite{
	{name: "read", run: (*bench).read, brief: true},
	{name: "read-cpu", run: (*bench).readReplayed},
	{name: "write", run: (*bench).write},
	{name: "write-cpu", run: (*bench).writeReplayed},
	{name: "files", run: (*bench).files},
	{name: "publish", run: (*bench).publish},
	{name: "refresh", run: (*bench).refresh},
	{name: "mirror", run: (*bench).mirror},
	{name: "postgres", run: (*bench).onPostgres},
	{name: "copy", run: (*bench).copy},
	{name: "commitlog", run: (*bench).commitLog},
	{name: "link", run: (*bench).compareLinks},
	{name: "scale", run: (*bench).scale, optional: true},
	{name: "copy-scale", run: (*bench).copyScale, optional: true},
	{name: "live", run: (*bench).live, live: true, brief: true},
	{name: "rebuild", run: (*bench).rebuild},
	{name: "rebuild-scale", run: (*bench).rebuildScale, optional: true},
	{name: "live-scale", run: (*bench).liveScale, live: true, optional: true},
}

// fewestDocuments leaves at least one document in 1% of the warm-up's tenth.
const fewestDocuments = 1000

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	o, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(ctx, o)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(arguments []string) (o options, err error) {
	var usual, all []string
	for _, s := range suites {
		if all = append(all, s.name); !s.optional {
			usual = append(usual, s.name)
		}
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	names := flags.String("suites", strings.Join(usual, ","), "the suites to run, of "+strings.Join(all, ", "))
	only := flags.String("only", "", "run just these `contenders`, such as esthread,floor")
	flags.IntVar(&o.documents, "documents", 200_000, "the number of documents")
	flags.IntVar(&o.runs, "runs", 3, "how often each measurement is taken; the live suites run once unless this is given")
	flags.IntVar(&o.liveFlags.products, "products", 100_000, "the number of products in the live suite")
	flags.DurationVar(&o.liveFlags.loadTime, "load-time", 20*time.Second, "how long each load of the live suites lasts")
	parts := flags.String("parts", "", fmt.Sprint("run just these `parts` of the live suite, of ", allParts))
	flags.StringVar(&o.url, "url", "", "a server without authentication to use, instead of starting one")
	flags.StringVar(&o.out, "out", "out", "the `folder` for results.md, chart.svg and profiles")
	flags.BoolVar(&o.profile, "profile", false, "keep CPU and allocation profiles of each Go contender's last run")
	flags.DurationVar(&o.link.roundTrip, "link-delay", 20*time.Millisecond, "the slow link's round trip")
	flags.IntVar(&o.link.megabits, "link-mbit", 100, "the slow link's megabits a second, each way")
	_ = flags.Parse(arguments)
	o.liveRuns = 1
	flags.Visit(func(given *flag.Flag) {
		if given.Name == "runs" {
			o.liveRuns = o.runs
		}
	})
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case o.documents < fewestDocuments || o.liveFlags.products < fewestDocuments:
		return o, fmt.Errorf("-documents and -products must be at least %d", fewestDocuments)
	case o.liveFlags.loadTime < time.Second:
		return o, errors.New("-load-time must be at least 1s")
	case o.runs < 1 || o.link.megabits < 1 || o.link.roundTrip < 0:
		return o, errors.New("-runs and -link-mbit must be positive, and -link-delay not negative")
	}
	for name := range strings.SplitSeq(*names, ",") {
		at := slices.Index(all, name)
		if at < 0 {
			return o, fmt.Errorf("there is no suite %q, only %s", name, strings.Join(all, ", "))
		}
		o.suites = append(o.suites, suites[at])
	}
	o.only = strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })
	for _, name := range o.only {
		if !slices.Contains(contenderNames, name) {
			return o, fmt.Errorf("there is no contender %q, only %s", name, strings.Join(contenderNames, ", "))
		}
	}
	if o.liveFlags.parts, err = parseParts(*parts); err != nil {
		return o, err
	}
	o.out, err = filepath.Abs(o.out)
	return o, err
}

// bench is the state of one invocation.
type bench struct {
	options

	server server
	// folder holds programs, documents and databases, and prefix begins the name of every index.
	folder, prefix string
	programs       map[string]string
	corpora        map[int]*corpus
	recordings     map[string]*recording
	// postgres is the URL of the scratch database, while that is not a SQLite file.
	postgres string
	// round counts from 1. Round 0 warms the server up, and is not kept.
	round    int
	results  results
	readings readings
}

func run(ctx context.Context, o options) (err error) {
	began := time.Now()
	b := &bench{
		options: o, prefix: "bench-" + strings.ToLower(rand.Text()[:8]),
		programs: map[string]string{}, corpora: map[int]*corpus{}, recordings: map[string]*recording{},
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	// Not the system's temporary folder, which can be in memory, where a database's syncs are free.
	if b.folder, err = os.MkdirTemp(o.out, "work-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	stopServer, err := b.server.start(ctx, o.url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.server.drop(context.WithoutCancel(ctx), b.prefix), stopServer()) }()
	setting, err := b.server.describe(ctx)
	if err != nil {
		return err
	}
	failure := b.runSuites(ctx)
	if len(b.results) == 0 {
		return failure
	}
	heading := fmt.Sprintf("%s, in %s. %s.", o.sizes(), time.Since(began).Round(time.Second), setting)
	report := b.results.markdown(heading, b.readings)
	fmt.Print(report)
	return errors.Join(failure,
		os.WriteFile(filepath.Join(o.out, "results.md"), []byte(report), 0o644),
		os.WriteFile(filepath.Join(o.out, "chart.svg"), []byte(b.results.chart()), 0o644))
}

// sizes says how large the chosen suites were.
func (o options) sizes() string {
	var sizes []string
	if slices.ContainsFunc(o.suites, func(s suite) bool { return !s.live }) {
		sizes = append(sizes, fmt.Sprintf("%d documents, %s", o.documents, medianOf(o.runs)))
	}
	if slices.ContainsFunc(o.suites, func(s suite) bool { return s.live }) {
		sizes = append(sizes, fmt.Sprintf("%d products, loads of %s, %s", o.liveFlags.products, o.liveFlags.loadTime, medianOf(o.liveRuns)))
	}
	return strings.Join(sizes, "; ")
}

func medianOf(runs int) string {
	if runs == 1 {
		return "one run"
	}
	return fmt.Sprintf("medians of %d runs", runs)
}

// runSuites goes on after a suite has failed.
func (b *bench) runSuites(ctx context.Context) (failures error) {
	for _, s := range b.suites {
		b.round = 0
		size, runs := b.documents, b.runs
		if s.live {
			size, runs = b.liveFlags.products, b.liveRuns
		}
		warmUp := size / 10
		if s.brief {
			warmUp = size
		}
		err := s.run(b, ctx, warmUp)
		for b.round = 1; b.round <= runs && err == nil; b.round++ {
			err = s.run(b, ctx, size)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		if clear(b.recordings); ctx.Err() != nil {
			break
		}
	}
	return failures
}
