package side

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/mapping"
)

// Swap moves all aliases of one concrete index to another, with their filters and routing, in one step.
type Swap struct {
	// Name is the alias that shows whether it has happened. If it is From itself, that index is deleted.
	Name, From, To string
	// Token, unless empty, is an alias of To that the swap uses up. Without it the server refuses the request,
	// however late that arrives.
	Token string
}

// aliasAction is an element of the request that changes aliases.
func aliasAction(verb, index, alias string, definition json.RawMessage) json.RawMessage {
	members, _ := mapping.ParseObject(definition) // It is the server's own.
	members = append(members, textMember("index", index))
	if alias != "" {
		members = append(members, textMember("alias", alias))
	}
	return mapping.Object{{Name: verb, Value: members.JSON()}}.JSON()
}

func textMember(name, text string) mapping.Member {
	quoted, _ := json.Marshal(text)
	return mapping.Member{Name: name, Value: quoted}
}

func aliasRequest(actions []json.RawMessage) wire.Raw {
	body, _ := json.Marshal(map[string][]json.RawMessage{"actions": actions})
	return wire.Raw{Method: http.MethodPost, Path: "/_aliases", Body: body}
}

// Swapped reports whether the name leads to the new index, and fails if it leads to neither.
func (c *Cluster) Swapped(ctx context.Context, s Swap) (bool, error) {
	behind, err := catalog.Identities(ctx, c.client, s.Name)
	if err != nil {
		return false, err
	}
	_, old := behind[s.From]
	_, swapped := behind[s.To]
	if old == swapped {
		return false, fmt.Errorf("%w: %q leads to %q, and should to either %q or %q",
			eserr.ErrIndexChanged, s.Name, lists.SortedKeys(behind), s.From, s.To)
	}
	return swapped, nil
}

// Swap looks before each try, since one whose reply was lost may have been carried out. Then it asks whether it
// still may.
func (c *Cluster) Swap(ctx context.Context, s Swap, still func() error) error {
	return c.client.Retry.Do(ctx, wire.Transient, func() error {
		if swapped, err := c.Swapped(ctx, s); swapped || err != nil {
			return err
		}
		described, err := c.Describe(ctx, s.From)
		if err == nil {
			err = still()
		}
		if err != nil {
			return err
		}
		operation := fmt.Sprintf("move the aliases of %q to %q", s.From, s.To)
		return c.tryChange(ctx, operation, aliasRequest(s.actions(described[s.From].Aliases)))
	})
}

func (s Swap) actions(aliases map[string]json.RawMessage) (actions []json.RawMessage) {
	if s.Token != "" {
		actions = append(actions, aliasAction("remove", s.To, s.Token, json.RawMessage(`{"must_exist":true}`)))
	}
	takesOver := s.Name == s.From
	if takesOver {
		actions = append(actions, aliasAction("remove_index", s.From, "", nil), aliasAction("add", s.To, s.Name, nil))
	}
	for _, alias := range lists.SortedKeys(aliases) {
		if !takesOver {
			actions = append(actions, aliasAction("remove", s.From, alias, nil))
		}
		actions = append(actions, aliasAction("add", s.To, alias, aliases[alias]))
	}
	return actions
}

// Unshare takes from a new index the aliases that a template has given it and that an index
// behind the old name has too. Searches through them would find each document twice.
func (c *Cluster) Unshare(ctx context.Context, made, old string) error {
	described, err := c.Describe(ctx, made)
	if err != nil || len(described[made].Aliases) == 0 {
		return err
	}
	others, err := c.Describe(ctx, old)
	delete(others, made)
	var actions []json.RawMessage
	for _, alias := range lists.SortedKeys(described[made].Aliases) {
		for _, other := range others {
			if other.Aliases[alias] != nil {
				actions = append(actions, aliasAction("remove", made, alias, nil))
				break
			}
		}
	}
	if err != nil || len(actions) == 0 {
		return err
	}
	return c.change(ctx, fmt.Sprintf("remove the aliases of %q", made), aliasRequest(actions))
}

// Arm gives the new index the swap's token.
func (c *Cluster) Arm(ctx context.Context, s Swap) error {
	request := aliasRequest([]json.RawMessage{aliasAction("add", s.To, s.Token, nil)})
	return c.change(ctx, fmt.Sprintf("add the alias %q", s.Token), request)
}

// Disarm takes the token away. The swap has then either happened, or never will.
func (c *Cluster) Disarm(ctx context.Context, s Swap) error {
	request := aliasRequest([]json.RawMessage{aliasAction("remove", s.To, s.Token, nil)})
	err := c.change(ctx, fmt.Sprintf("remove the alias %q", s.Token), request)
	if refusal, refused := errors.AsType[*eserr.ServerError](err); refused && refusal.Status == http.StatusNotFound {
		return nil
	}
	return err
}
