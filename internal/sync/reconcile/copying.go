package reconcile

import (
	"bytes"
	"encoding/json"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// copying is the policy between two indices. The source is the master, and a document of the target is its
// item. That is to have the very same bytes and routing, so no property needs a digest.
type copying struct{ *Rules }

func (r copying) identify(o *Identified) {
	if o.Hidden {
		o.Found = side.Found{} // What has left the choice leaves the target.
	}
	r.assign(o, ledger.Native, o.Locator().ID, "")
}

func (copying) rewound(*ledger.Record, *side.Index, *side.Document) decide.Sides { return 0 }

func (copying) ends(*Observed) bool { return false }

func (copying) recordedShape(*Observed) string { return "" }

func (copying) takesServersChanges() bool { return false }

func (copying) insist(*Planned) {}

func (r copying) planSync(p *Planned) error {
	p.Facts = r.factsOf(p.Observed)
	original, copied := p.Document(), side.AsDocument(p.Item())
	switch {
	case p.Index.Missing():
		p.Decision = decide.Decision{Action: decide.Leave, Reason: "its index is missing"}
	case original == nil && copied != nil && (p.Facts.HasBase || p.Facts.Marked):
		p.Decision.Action = decide.DeleteItem
	case original == nil:
		p.Decision.Action = decide.Forget // Any document of that id in the target is someone else's.
	case copied == nil:
		p.Decision.Action, p.NewItem = decide.CreateItem, new(side.AsItem(p.ItemID, *original))
	case isCopy(original, copied) || p.tokensMatch():
		p.Decision = decide.Decision{Action: decide.Agree, Verdicts: []decide.Verdict{}}
	default:
		// The log is told what is overwritten.
		if err := r.compare(p); err != nil {
			return err
		}
		p.Decision.Action, p.NewItem = decide.WriteItem, new(side.AsItem(p.ItemID, *original))
		for i := range p.Facts.Properties {
			p.Facts.Properties[i].Base = decide.Unknown
		}
		p.Decision.Verdicts = lists.Map(p.Facts.Properties, func(decide.Property) decide.Verdict {
			return decide.Verdict{Write: true}
		})
		p.repairs = routingDifference(original, copied)
	}
	p.Facts.HasBase = false // Only the source moves, as far as the log need know.
	return nil
}

// isCopy allows for a source with line breaks, which a bulk request can carry only compacted.
func isCopy(original, copied *side.Document) bool {
	source := original.Source
	if bytes.IndexByte(source, '\n') >= 0 && !bytes.Equal(source, copied.Source) {
		var compacted bytes.Buffer
		_ = json.Compact(&compacted, source) // It has been scanned.
		source = compacted.Bytes()
	}
	return bytes.Equal(source, copied.Source) && original.Place.Routing == copied.Place.Routing
}

func routingDifference(original, copied *side.Document) []verify.Difference {
	if original == nil || copied == nil || original.Place.Routing == copied.Place.Routing {
		return nil
	}
	return []verify.Difference{metadataDifference("routing", original.Place.Routing, copied.Place.Routing)}
}

func (r copying) qualify(p *Planned, finding *verify.Entry) {
	finding.Moved = ""
	for i := range finding.Differences {
		finding.Differences[i].Moved = ""
	}
	original := p.Document()
	finding.Differences = append(finding.Differences, routingDifference(original, side.AsDocument(p.Item()))...)
	if item := finding.Item; item != nil {
		finding.Item = &mapping.Item{ID: item.ID, Properties: item.Properties}
	}

	differs := finding.Outcome != verify.InSync || len(finding.Differences) > 0
	changed := original != nil && !original.AsRecorded(&p.Row.Record) || original == nil && p.Row.Base != nil
	if r.config.Copy.Recorded && finding.Outcome != "" && differs && changed {
		*finding = p.subject()
		finding.Outcome, finding.Reason = verify.Skipped, "it has changed since it was copied"
	}
}
