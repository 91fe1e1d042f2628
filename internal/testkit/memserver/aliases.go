package memserver

import (
	"encoding/json"
	"fmt"
	"strings"
)

type alias struct {
	Index  string          `json:"index"`
	Alias  string          `json:"alias"`
	Filter json.RawMessage `json:"filter"`
}

func (s *Server) resolve(name string) *index {
	if a, found := s.aliases[name]; found {
		name = a.Index
	}
	return s.indices[name]
}

func (s *Server) changeAliases(body []byte) reply {
	for _, action := range decode[map[string][]struct{ Add, Remove *alias }](body)["actions"] {
		if action.Remove != nil {
			delete(s.aliases, action.Remove.Alias)
		} else {
			s.aliases[action.Add.Alias] = *action.Add
		}
	}
	return ok(`{"acknowledged":true}`)
}

// aliasesOf gives the members of an index's "aliases".
func (s *Server) aliasesOf(x *index) string {
	var members []string
	for name, a := range s.aliases {
		switch {
		case a.Index != x.name:
		case a.Filter == nil:
			members = append(members, fmt.Sprintf(`%q:{}`, name))
		default:
			members = append(members, fmt.Sprintf(`%q:{"filter":%s}`, name, a.Filter))
		}
	}
	return strings.Join(members, ",")
}
