package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlview"
)

// draft is the settings file that init prints.
type draft struct {
	URL      string            `yaml:"url,omitempty"`
	Channel  string            `yaml:"channel"`
	Database string            `yaml:"database"`
	Thread   string            `yaml:"thread,omitempty"`
	Others   map[string]string `yaml:",inline"`
	Views    []draftView       `yaml:"views"`
}

type draftView struct {
	Index    string       `yaml:"index"`
	Query    string       `yaml:"query"`
	ID       string       `yaml:"id"`
	JSON     []string     `yaml:"json,omitempty,flow"`
	Watch    []draftWatch `yaml:"watch"`
	Mappings *yaml.Node   `yaml:"mappings"`
}

type draftWatch struct {
	Table  string `yaml:"table"`
	Column string `yaml:"column"`
	Via    string `yaml:"via,omitempty"`
}

func setupInit(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, args []string) error {
		if namesAServer.MatchString(args[0]) {
			return usagef("a URL stands where the table should: it belongs after --database")
		}
		db, err := a.openDatabase(takeAsEmpty)
		if err != nil {
			return err
		}
		proposal, err := sqlview.Propose(ctx, db.DB, args[0])
		if errors.Is(err, eserr.ErrInvalid) {
			return usagef("%s: %w", db.name, err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", db.name, err)
		}
		drafted, err := newDraftView(proposal)
		if err != nil {
			return err
		}
		var text strings.Builder
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := cmp.Or(encoder.Encode(a.newDraft(drafted)), encoder.Close()); err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.stdout, "# Save this as %s, and run \"esthread follow\". Each column of the query is a searchable field.\n"+
			"# If the index exists, every document in it that has no row will be deleted.\n%s",
			defaultSettingsFile, text.String())
		return err
	}
}

// newDraft keeps the general flags that bear on a mirror.
func (a *app) newDraft(v draftView) draft {
	d := draft{
		URL: a.url, Channel: a.proposedChannel(v.Index), Database: a.withoutPassword("database", a.database),
		Others: map[string]string{}, Views: []draftView{v},
	}
	if strings.ContainsAny(d.URL, "@?#") {
		d.URL = ""
		a.messagef("url is left out, as it may hold a password: set ELASTICSEARCH_URL")
	}
	if a.given("thread") {
		d.Thread = a.withoutPassword("thread", a.thread)
	}
	for _, name := range []string{"ca-cert", "compress", "silence-limit", "control-index", "relations-index"} {
		if a.given(name) {
			d.Others[name] = a.general.Lookup(name).Value.String()
		}
	}
	return d
}

// withoutPassword gives a database's address as it may be printed.
func (a *app) withoutPassword(key, text string) string {
	if !namesAServer.MatchString(text) {
		return text
	}
	if text == a.getenv("DATABASE_URL") {
		return "${DATABASE_URL}"
	}
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Opaque != "" || address.Scheme == "" || strings.Contains(address.EscapedPath()+address.RawQuery+address.Fragment, "@") {
		name := "ESTHREAD_" + strings.ToUpper(key)
		a.messagef("%s is left out, as it may hold a password: set %s", key, name)
		return "${" + name + "}"
	}
	whole := address.String()
	if _, has := address.User.Password(); has {
		address.User = url.User(address.User.Username())
	}
	address.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return strings.Contains(strings.ToLower(name), "password")
	}), "&")
	if address.String() != whole {
		a.messagef("the password of %s is left out: set PGPASSWORD, or write ${NAME} in its place", key)
	}
	return address.String()
}

func newDraftView(proposal sqlview.Proposal) (draftView, error) {
	config := proposal.Config
	mappings, err := parseYAML(string(proposal.Mappings))
	if err != nil {
		return draftView{}, fmt.Errorf("the proposed mappings: %w", err)
	}
	restyle(mappings)
	v := draftView{Index: config.Name, Query: config.Query, ID: config.ID, JSON: config.JSON, Mappings: mappings}
	for _, w := range config.Watch {
		v.Watch = append(v.Watch, draftWatch{Table: w.Table, Column: w.Column, Via: w.Via})
	}
	return v, nil
}

// restyle turns JSON into YAML's blocks, with one line for each field.
func restyle(node *yaml.Node) {
	node.Style = 0
	if len(node.Content) > 1 && node.Content[0].Value == "type" && node.Content[1].Kind == yaml.ScalarNode {
		node.Style = yaml.FlowStyle
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

// proposedChannel is never that of a settings file which is already there: two files cannot share one.
func (a *app) proposedChannel(index string) string {
	if a.general.Changed("channel") {
		return a.channel
	}
	return index
}
