package indexcopy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// prepare refuses what cannot work before anything has changed, and then sees that there is a target.
func (c *copier) prepare(ctx context.Context) error {
	if err := c.findClusters(ctx); err != nil {
		return err
	}
	if c.state.Value.Making {
		if err := c.unshare(ctx); err != nil {
			return err
		}
	}
	source, err := c.source(ctx)
	if err != nil {
		return err
	}
	// The server judges the query.
	if _, err := c.from.Reader.Count(ctx, c.from.Scan(source.Name, side.NoSource)); err != nil {
		return err
	}
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil {
		return err
	}
	if err := c.checkTarget(source, target); err != nil {
		return err
	}
	if err := c.checkSwap(ctx, source, target); err != nil {
		return err
	}
	switch {
	case target.Missing():
		err = c.makeTarget(ctx, source)
	case !c.owns(target):
		err = c.claimTarget(ctx, target)
	case c.Schema != nil && c.schemaDigest() != c.state.Value.Schema:
		err = invalid("%q was not made with this schema: delete it, or copy to another index", target.Name)
	}
	if err != nil {
		return err
	}
	return c.warnOfChanges(ctx, source)
}

func (c *copier) findClusters(ctx context.Context) error {
	from, fromErr := c.from.Server(ctx)
	to, toErr := c.to.Server(ctx)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	c.OneCluster = c.OneCluster || from.Cluster == to.Cluster && from.Cluster != ""
	if to.Typed {
		return invalid("the target is on Elasticsearch 6, which can only be read")
	}
	if c.OneCluster || from.Cluster != "" && to.Cluster != "" {
		return nil
	}
	// A user may not be told the cluster's uuid, but an index's shows as much.
	source, err := c.from.Resolve(ctx, c.config.Copy.Source)
	if namesake, unknown := c.to.Resolve(ctx, c.config.Copy.Source); err == nil && unknown == nil {
		c.OneCluster = !source.Missing() && !source.Has(0) && slices.Equal(generationsOf(source), generationsOf(namesake))
	}
	return err
}

// unshare is for a target that has just been made, to which a template may have given the source's aliases.
func (c *copier) unshare(ctx context.Context) error {
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil || !c.OneCluster || target.Only() != target.Name {
		return err
	}
	return c.to.Unshare(ctx, target.Name, c.config.Copy.Source)
}

func (c *copier) checkTarget(source, target *side.Index) error {
	overlaps := slices.ContainsFunc(target.Concrete(), func(concrete string) bool {
		generation := target.Generation(concrete)
		return c.OneCluster && source.Covers(concrete) || generation != 0 && source.Has(generation)
	})
	switch {
	case overlaps:
		return invalid("the target %q is the source %q, or another name of it", target.Name, source.Name)
	case c.OneCluster && target.Missing() && matches(source.Name, target.Name):
		return invalid("the target %q would be among the indices of the source %q", target.Name, source.Name)
	case target.Missing():
		return nil
	case target.Continues(source.Generation(source.Only())):
		return invalid("%q has taken the place of %q by a swap, and a copy would undo its writes since",
			target.Name, source.Only())
	case target.Has(0):
		return fmt.Errorf("%w: a copy takes the privilege view_index_metadata on %q", eserr.ErrForbidden, target.Name)
	case target.Partial() || target.Only() == "" && !target.IsStream():
		return invalid("the target %q is an alias with a filter, a routing or several indices: name an index", target.Name)
	}
	return target.Readable()
}

func matches(pattern, name string) bool {
	_, listed := mapping.Indices{{Index: pattern}}.ShapeOf(name)
	return listed
}

func generationsOf(index *side.Index) []string {
	return lists.Map(index.Concrete(), func(concrete string) string { return index.Generation(concrete).String() })
}

// owns also holds for a data stream that has rolled over.
func (c *copier) owns(target *side.Index) bool {
	return slices.ContainsFunc(generationsOf(target), func(generation string) bool {
		return slices.Contains(c.state.Value.Targets, generation)
	})
}

// confirmTarget looks the target up for a run.
func (c *copier) confirmTarget(ctx context.Context) error {
	c.to.Forget()
	target, err := c.to.Index(ctx, c.to.Name)
	if err != nil {
		return err
	}
	if !c.owns(target) {
		return fmt.Errorf("%w: the target %q was deleted or replaced", eserr.ErrIndexChanged, target.Name)
	}
	return c.save(ctx, func(state *ledger.CopyState) { state.Targets = generationsOf(target) })
}

func (c *copier) schemaDigest() string {
	if c.Schema == nil {
		return ""
	}
	return digest.Value(c.Schema).String()
}

// claimTarget takes an index that is there. It may be the copy's own, if that was killed as it made it.
func (c *copier) claimTarget(ctx context.Context, target *side.Index) error {
	if err := c.to.Refresh(ctx, target.Name); err != nil {
		return err
	}
	documents, err := c.to.Reader.Count(ctx, c.to.Scan(target.Name, side.NoSource))
	isToken := func(alias string) bool { return strings.HasPrefix(alias, tokenPrefix(target.Name)) }
	claimed := c.state.Value
	if !claimed.Making || documents > 0 {
		claimed = ledger.CopyState{}
	}
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(target.Aliases(), isToken):
		return invalid("a copy with another ledger is swapping %q in, or was killed at that, and the source's writes "+
			"may be blocked: run it again with its own ledger (--thread)", target.Name)
	case documents > 0 && !c.Merge:
		return invalid("the target %q holds %d documents, and this copy did not make it: if an earlier one did, use "+
			"its ledger (--thread); else name another, or set Merge (--merge) to write over those with the same ids",
			target.Name, documents)
	case c.Schema != nil && c.schemaDigest() != claimed.Schema:
		return invalid("the target %q exists, so it cannot be given the schema: delete it, or give none", target.Name)
	case !claimed.Making:
		c.sheet.Warn(ctx, "the target %q exists, and keeps its own mapping and settings", target.Name)
	}
	claimed.Making, claimed.Targets = false, generationsOf(target)
	return c.save(ctx, func(state *ledger.CopyState) { *state = claimed })
}

func (c *copier) makeTarget(ctx context.Context, source *side.Index) error {
	d, making, err := c.targetDefinition(ctx)
	if err != nil {
		return err
	}
	if string(object(d.mappings.Get("_source")).Get("enabled")) == "false" {
		return invalid("the schema disables _source, so the copy could not be compared")
	}
	if err := c.save(ctx, func(state *ledger.CopyState) { *state = making }); err != nil {
		return err
	}
	if err := c.create(ctx, d); err != nil {
		return c.notMade(ctx, err)
	}
	if err := c.unshare(ctx); err != nil {
		return err
	}
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil {
		return err
	}
	if source.IsStream() && !target.IsStream() {
		c.sheet.Warn(ctx, "%q is a plain index: for a data stream, it needs a template that matches its name", target.Name)
	}
	return c.claimTarget(ctx, target)
}

// notMade forgets a target that the server has refused, so that no later index of that name passes for it.
func (c *copier) notMade(ctx context.Context, err error) error {
	if !errors.Is(err, eserr.ErrInvalid) && !errors.Is(err, eserr.ErrForbidden) {
		return err
	}
	switch schema := object(c.Schema); {
	case !errors.Is(err, eserr.ErrInvalid) || strings.Contains(err.Error(), "invalid_index_name"):
	case c.Schema == nil:
		err = fmt.Errorf("%w; give the target a Schema (--schema) that its server takes", err)
	case schema.Get("mappings") == nil:
		err = fmt.Errorf("%w; the schema's settings replace all of the source's, analysis included", err)
	}
	tx := c.session.Store().Begin()
	c.state.Delete(tx)
	return errors.Join(err, tx.Commit(ctx))
}

// targetDefinition takes from the source each part that the schema lacks.
func (c *copier) targetDefinition(ctx context.Context) (d definition, making ledger.CopyState, _ error) {
	making = ledger.CopyState{Making: true, Schema: c.schemaDigest()}
	settings, mappings := object(c.Schema).Get("settings"), object(c.Schema).Get("mappings")
	d, notes, err := define(ctx, c.from, c.config.Copy.Source, c.config.Copy.Type)
	if err != nil && (settings == nil || mappings == nil) {
		return d, making, err
	}
	if mappings != nil {
		d.mappings, notes = object(mappings), undeclared(d.mappings, object(mappings))
	} else {
		making.Mappings = digest.Value(d.mappings.JSON()).String()
	}
	for _, note := range notes {
		c.sheet.Warn(ctx, "%s", note)
	}
	if settings != nil {
		d.settings = object(settings)
		return d, making, nil
	}

	// The copy's own writes skip a default pipeline, which on another cluster may not exist.
	unfit := slices.Concat(catalog.ActingSettings, catalog.PlaceSettings)
	if c.OneCluster {
		unfit = lists.Keep(catalog.ActingSettings, func(group string) bool { return group != "default_pipeline" })
		_ = json.Unmarshal(d.settings.Get(finalPipeline), &making.FinalPipeline) // There may be none.
	}
	leftOut := d.leaveOut(unfit...)
	if c.Swap != "" {
		leftOut = lists.Keep(leftOut, func(name string) bool { return name != finalPipeline })
	}
	if len(leftOut) > 0 {
		c.sheet.Warn(ctx, "%q is made without the settings %q, which would act on the copy or belong to the "+
			"source's cluster", c.to.Name, leftOut)
	}
	return d, making, nil
}

// create leaves out each of the source's settings that the target's server does not know.
func (c *copier) create(ctx context.Context, d definition) error {
	for {
		err := c.to.Make(ctx, c.to.Name, d.body())
		if !errors.Is(err, eserr.ErrInvalid) {
			return err
		}
		if strings.Contains(err.Error(), "creates data streams only") {
			return c.createStream(ctx)
		}
		unknown := catalog.UnknownSetting(err)
		if unknown == "" || object(c.Schema).Get("settings") != nil || d.leaveOut(unknown) == nil {
			return err
		}
		c.sheet.Warn(ctx, "%q is made without the setting index.%s, which its server does not know", c.to.Name, unknown)
	}
}

func (c *copier) createStream(ctx context.Context) error {
	if c.Schema != nil || c.Swap != "" {
		return invalid("a template makes %q a data stream, which takes no schema and no swap", c.to.Name)
	}
	if err := c.to.MakeStream(ctx, c.to.Name); err != nil {
		return err
	}
	c.sheet.Warn(ctx, "%q is a data stream, and has its template's settings", c.to.Name)
	return c.save(ctx, func(state *ledger.CopyState) { state.Mappings = "none yet" })
}

// carryMappings gives the target the fields that the source has gained, so that their types are not guessed.
func (c *copier) carryMappings(ctx context.Context) error {
	if c.state.Value.Mappings == "" {
		return nil
	}
	d, _, err := define(ctx, c.from, c.config.Copy.Source, c.config.Copy.Type)
	now := digest.Value(d.mappings.JSON()).String()
	if err != nil || now == c.state.Value.Mappings {
		return err
	}
	err = c.to.ExtendMapping(ctx, c.to.Name, d.mappings.JSON())
	if errors.Is(err, eserr.ErrInvalid) {
		c.sheet.Warn(ctx, "the target keeps its mapping, and cannot take that which the source now has: %v", err)
	} else if err != nil {
		return err
	}
	return c.save(ctx, func(state *ledger.CopyState) { state.Mappings = now })
}

// warnOfChanges says where the target's documents will not be the source's.
func (c *copier) warnOfChanges(ctx context.Context, source *side.Index) error {
	target, err := c.to.Resolve(ctx, c.to.Name)
	if err != nil {
		return err
	}
	if source.DropsFields() {
		c.sheet.Warn(ctx, "%q keeps fields out of _source, so the copy lacks them", source.Name)
	}
	switch {
	case target.Piped():
		c.sheet.Warn(ctx, "%q has a final pipeline, which no write can skip, and may rewrite what is copied", target.Name)
	case target.Rewrites() && !source.Rewrites():
		c.sheet.Warn(ctx, "%q does not keep _source as it is written", target.Name)
	}
	return nil
}
