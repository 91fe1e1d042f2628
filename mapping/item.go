package mapping

import "encoding/json"

// RoutingProperty names the property, text or a number, that gives the routing of an item's documents.
// No document can have a field of this name, so it is not copied unless a shape declares it.
const RoutingProperty = "_routing"

// Item is one record of the thread.
type Item struct {
	// ID is unique in the thread. See [PublishedID] for the id of a published document.
	ID string `json:"id"`
	// Shapes names the item's kinds. The first is the one that names it in the relations index.
	Shapes []string `json:"shapes"`
	// Name is a label for people.
	Name string `json:"name"`
	// Properties is a JSON object. Empty stands for {}.
	Properties json.RawMessage `json:"properties,omitempty"`
	// Owner is the name of a channel or of another system. The item is authoritative on the channel of
	// that name, and subscribed on any other channel that sees it.
	Owner string `json:"owner"`
	// Locator is the document that the item was published from, and zero for any other item.
	Locator Locator `json:"locator,omitzero"`
	// Version changes with every write of the item and never returns to an earlier value. Empty means
	// that the thread has no versions, and content is compared.
	Version string `json:"version,omitzero"`
	// Fault, unless empty, is why a reader cannot give the item's content. The item then fails alone, and
	// its documents stay as they are. It is never stored.
	Fault string `json:"-"`

	_ [0]func()
}

// Locator is a document's identity. It can be a map's key, and will gain no field.
type Locator struct {
	// Index is the name that the channel knows the index by, which may be an alias or a data stream.
	Index string `json:"index"`
	// ID is the document's _id.
	ID string `json:"elasticsearchId"`
}

// String gives INDEX/ID, for people.
func (l Locator) String() string { return l.Index + "/" + l.ID }

// Link is a named relation from one item to another. It is owned as its source is. It can be a map's
// key, and will gain no field.
type Link struct {
	// Source is an item's id.
	Source string `json:"source"`
	// Name may be empty.
	Name string `json:"name"`
	// Target is an item's id.
	Target string `json:"target"`
}
