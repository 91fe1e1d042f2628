package mapping

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

// Each of these names a setting, or a group of them, without its "index.".
var (
	// identitySettings are given by the server to every index, and so tell its description from a user's body.
	identitySettings = []string{"uuid", "version", "provided_name"}
	// historySettings say what has happened to an index, or were dropped with mapping types.
	historySettings = []string{
		"creation_date", "creation_date_string", "history", "blocks", "verified_before_close", "verified_read_only", "frozen",
		"search.throttled", "resize", "shrink", "routing.allocation.initial_recovery", "lifecycle.indexing_complete", "downsample",
		"store.snapshot", "searchable_snapshot", "remote_store", "xpack.ccr", "plugins.replication", "mapper.dynamic", "mapping.single_type",
	}
	// streamSettings are given by a data stream to its indices.
	streamSettings = []string{"hidden", "time_series.start_time", "time_series.end_time", "routing.allocation.include._tier_preference"}
	// writtenDefaults are filled in by one product, and unknown to the other.
	writtenDefaults = map[string]string{"replication.type": `"DOCUMENT"`, "routing.allocation.include._tier_preference": `"data_content"`}
)

// fromReply reads the server's description of one index, or of several that are alike.
func (s *Schema) fromReply(indices Object) (body json.RawMessage, err error) {
	for i, index := range indices {
		s.Warnings = nil
		other, err := s.fromBody(reusableParts(index.object()))
		if err != nil {
			return nil, err
		}
		if i > 0 && !bytes.Equal(body, other) {
			return nil, fmt.Errorf("%w: it describes the indices %q and %q, which differ; give only one", eserr.ErrInvalid, indices[0].Name, index.Name)
		}
		body = other
	}
	return body, nil
}

func (s *Schema) fromBody(body Object) (_ json.RawMessage, err error) {
	if slices.ContainsFunc(flatSettings("", body.Get("settings")), func(m Member) bool { return isAmong(m.Name, identitySettings) }) {
		body = reusableParts(body)
	}
	for i, part := range body {
		if part.Name == "mappings" && holdsFields(part.Value) {
			body[i].Value, err = s.withoutType(part.object())
		}
	}
	return body.JSON(), err
}

// reusableParts gives what another index can have of the server's description of one.
func reusableParts(description Object) (body Object) {
	mappings, _ := ParseObject(description.Get("mappings"))
	ofStream := description.Get("data_stream") != nil || mappings.Get("_data_stream_timestamp") != nil
	if settings := description.Get("settings"); settings != nil {
		reusable := slices.DeleteFunc(flatSettings("", settings), func(m Member) bool {
			return isAmong(m.Name, identitySettings) || isAmong(m.Name, historySettings) || ofStream && isAmong(m.Name, streamSettings) ||
				writtenDefaults[strings.TrimPrefix(m.Name, "index.")] == string(m.Value)
		})
		body = append(body, Member{Name: "settings", Value: reusable.JSON()})
	}
	if mappings != nil {
		mappings = slices.DeleteFunc(mappings, func(m Member) bool { return m.Name == "_data_stream_timestamp" })
		body = append(body, Member{Name: "mappings", Value: mappings.JSON()})
	}
	return body
}

// flatSettings names each setting in full, as in "index.sort.field".
func flatSettings(prefix string, settings json.RawMessage) (flat Object) {
	members, _ := ParseObject(settings)
	for _, m := range members {
		if jsontext.Value(m.Value).Kind() == '{' {
			flat = append(flat, flatSettings(prefix+m.Name+".", m.Value)...)
		} else {
			flat = append(flat, Member{Name: prefix + m.Name, Value: m.Value})
		}
	}
	return flat
}

func isAmong(setting string, groups []string) bool {
	name := strings.TrimPrefix(setting, "index.") + "."
	return slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(name, group+".") })
}

// isMappingType tells a type of the versions before 7 from a part of a mapping.
func isMappingType(m Member) bool {
	switch m.Name {
	case "_doc", "_default_":
		return true
	case "properties", "runtime", "derived", "composite":
		return false
	}
	return !strings.HasPrefix(m.Name, "_") && jsontext.Value(m.Value).Kind() == '{'
}

// withoutType turns a mapping from before version 7 into one of today.
func (s *Schema) withoutType(mappings Object) (json.RawMessage, error) {
	if len(mappings) > 0 && !slices.ContainsFunc(mappings, func(m Member) bool { return !isMappingType(m) }) {
		if len(mappings) > 1 { // The server has merged the defaults into each type.
			mappings = slices.DeleteFunc(mappings, func(m Member) bool { return m.Name == "_default_" })
		}
		if len(mappings) > 1 {
			return nil, fmt.Errorf("%w: the mapping has the types %q and %q, and an index can have only one; give one of them",
				eserr.ErrInvalid, mappings[0].Name, mappings[1].Name)
		}
		mappings = mappings[0].object()
	}
	if all, _ := ParseObject(mappings.Get("_all")); all != nil && string(all.Get("enabled")) != "false" {
		s.warnf(`the field "_all" is left out, since servers no longer have it; "copy_to" does its work`)
	}
	return slices.DeleteFunc(mappings, func(m Member) bool { return m.Name == "_all" }).JSON(), nil
}
