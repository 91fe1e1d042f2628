package memserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type target struct {
	Index        string `json:"_index"`
	ID           string `json:"_id"`
	IfSeqNo      *int64 `json:"if_seq_no"`
	IfTerm       int64  `json:"if_primary_term"`
	RequireAlias bool   `json:"require_alias"`
	// Pipeline is only ever _none.
	Pipeline string `json:"pipeline"`
}

func (s *Server) bulk(body []byte) reply {
	var items []string
	for lines := bytes.Split(bytes.TrimSpace(body), []byte("\n")); len(lines) > 0; lines = lines[1:] {
		for action, at := range decode[map[string]target](lines[0]) {
			var source []byte
			switch action {
			case "index", "create":
				lines = lines[1:]
				source = lines[0]
			case "delete":
			default:
				panic("memserver does not model the action " + action)
			}
			if x := s.resolve(at.Index); x != nil {
				if at.Index, at.RequireAlias = x.name, at.RequireAlias && at.Index == x.name; x.pipeline != "" && at.Pipeline == "" && source != nil {
					at.Index, source = pipe(x, source)
				}
			}
			items = append(items, fmt.Sprintf(`{%q:{"_index":%q,"_id":%q,%s}}`, action, at.Index, at.ID, s.write(action, at, source)))
		}
	}
	return ok(`{"items":[%s]}`, strings.Join(items, ","))
}

func (s *Server) write(action string, at target, source []byte) string {
	failure := func(status int, kind string) string {
		return fmt.Sprintf(`"status":%d,"error":%s`, status, cause(kind, at.Index+"/"+at.ID))
	}
	x := s.indices[at.Index]
	switch {
	case x == nil && source == nil, at.RequireAlias:
		return failure(http.StatusNotFound, indexNotFound)
	case x == nil: // Even a write whose condition then fails makes the index.
		x = s.create(at.Index, definition{})
	}
	shard := x.shardOf(at.ID)
	old := shard.live[at.ID]
	if action == "create" && old != nil || at.IfSeqNo != nil && (old == nil || old.seqNo != *at.IfSeqNo || at.IfTerm != old.term) {
		return failure(http.StatusConflict, "version_conflict_engine_exception")
	}
	shard.maxSeqNo++
	status, result := http.StatusOK, "updated"
	switch {
	case source == nil && old == nil:
		status, result = http.StatusNotFound, "not_found"
	case source == nil:
		result = "deleted"
	case old == nil:
		status, result = http.StatusCreated, "created"
	}
	if delete(shard.live, at.ID); source != nil {
		shard.live[at.ID] = &document{id: at.ID, seqNo: shard.maxSeqNo, term: x.term, source: source, texts: x.indexed(source)}
	}
	return fmt.Sprintf(`"status":%d,"result":%q,"_seq_no":%d,"_primary_term":%d`, status, result, shard.maxSeqNo, x.term)
}

func (s *Server) getMany(body []byte) reply {
	type wanted struct {
		target
		Source       *bool           `json:"_source"`
		StoredFields json.RawMessage `json:"stored_fields"`
	}
	var answers []string
	for _, at := range decode[map[string][]wanted](body)["docs"] {
		answer := `"error":` + cause(indexNotFound, at.Index)
		if x := s.resolve(at.Index); x != nil {
			at.Index, answer = x.name, `"found":false`
			if found := x.shardOf(at.ID).live[at.ID]; found != nil {
				answer = `"found":true` + found.members(true, at.Source)
			}
		}
		answers = append(answers, fmt.Sprintf(`{"_index":%q,"_id":%q,%s}`, at.Index, at.ID, answer))
	}
	return ok(`{"docs":[%s]}`, strings.Join(answers, ","))
}

func (d *document) members(version bool, source *bool) (text string) {
	if version {
		text = fmt.Sprintf(`,"_seq_no":%d,"_primary_term":%d`, d.seqNo, d.term)
	}
	if source == nil || *source {
		text += `,"_source":` + string(d.source)
	}
	return text
}

// The pipeline adds the field Added. It sends a document with the value Astray to the index of its own name.
const (
	Added  = "seen"
	Astray = `"astray"`
)

func pipe(x *index, source []byte) (index string, piped []byte) {
	fields := decode[map[string]json.RawMessage](source)
	fields[Added] = []byte("true")
	piped, _ = json.Marshal(fields) // It was just decoded.
	if bytes.Contains(source, []byte(Astray)) {
		return x.pipeline, piped
	}
	return x.name, piped
}
