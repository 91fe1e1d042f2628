package mapping

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// Attribute declares one attribute of an index's features.
type Attribute struct {
	// Name is as [Flatten] gives it. List indices in it make no difference to a mapping.
	Name string
	// Type is one of this package's, "date", or one of the server's types long, short, byte,
	// unsigned_long, double, float, half_float, geo_point and geo_shape. It can also be "string", which
	// is text if Analyzed and keyword if NotAnalyzed.
	Type Type
	// Indexing is the type's own when empty.
	Indexing Indexing

	_ [0]func()
}

// Indexing says how an attribute is indexed.
type Indexing string

// The ways of indexing.
const (
	// Analyzed is for text, which is found by its words.
	Analyzed Indexing = "Analyzed"
	// NotAnalyzed is for a value that is found as a whole.
	NotAnalyzed Indexing = "NotAnalyzed"
	// NotIndexed keeps a value in the document and out of the search index.
	NotIndexed Indexing = "NotIndexed"
)

var serverAttributeTypes = []Type{"long", "short", "byte", "unsigned_long", "double", "float", "half_float", "geo_point", "geo_shape"}

func (i Indexing) is(other Indexing) bool {
	return strings.EqualFold(strings.NewReplacer("_", "", " ", "").Replace(string(i)), string(other))
}

func (a Attribute) fieldMapping() (json.RawMessage, error) {
	declared := Type(strings.ToLower(strings.TrimSpace(string(a.Type))))
	switch {
	case declared == "date":
		declared = Timestamp
	case declared == "string" && a.Indexing.is(NotAnalyzed):
		declared = Keyword
	case declared == "string":
		declared = Text
	}
	field := declared.fieldMapping()
	if slices.Contains(serverAttributeTypes, declared) {
		field = fmt.Appendf(nil, `{"type":%q}`, declared)
	}
	isText := declared == Text || declared == HTML
	switch {
	case field == nil:
		return nil, fmt.Errorf("unknown type %q: the types are string, date, %s, and the server's %s", a.Type, typeNames, serverAttributeTypes)
	case a.Indexing == "", a.Indexing.is(Analyzed) && isText, a.Indexing.is(NotAnalyzed) && !isText:
		return field, nil
	case !a.Indexing.is(NotIndexed):
		return nil, fmt.Errorf("the type %s cannot be %q: text is %s, other types are %s, and any can be %s",
			declared, a.Indexing, Analyzed, NotAnalyzed, NotIndexed)
	case declared == JSON || declared == Binary: // These are never indexed, and refuse the setting.
		return field, nil
	}
	return append(field[:len(field)-1], `,"index":false}`...), nil
}

// IndexBody gives the body that creates an index with these attributes. The server adds other
// fields as they come.
func IndexBody(attributes []Attribute) (json.RawMessage, error) {
	var fields Object
	for _, attribute := range attributes {
		field, err := attribute.fieldMapping()
		if err != nil {
			return nil, fmt.Errorf("%w: attribute %q: %w", eserr.ErrInvalid, attribute.Name, err)
		}
		name, err := attributeFieldName(attribute.Name)
		if err != nil {
			return nil, err
		}
		// The elements of a list share one field.
		if earlier := fields.Get(name); earlier == nil {
			fields = append(fields, Member{Name: name, Value: field})
		} else if string(earlier) != string(field) {
			return nil, fmt.Errorf("%w: the field %q is declared both as %s and as %s", eserr.ErrInvalid, name, earlier, field)
		}
	}
	return fmt.Appendf(nil, `{"mappings":{"properties":%s}}`, fields.JSON()), nil
}

// attributeFieldName gives the server's name for an attribute, in which it expands the dots itself.
func attributeFieldName(name string) (string, error) {
	steps, err := parseAttributeName(strings.ReplaceAll(name, "{}", "{0}"))
	if err != nil {
		return "", err
	}
	var keys []string
	for _, step := range steps {
		if step.key == "" {
			continue
		}
		var key string
		if json.Unmarshal([]byte(step.key), &key) != nil || key == "" {
			return "", fmt.Errorf("%w: attribute %q: the name, or a part of it between dots, is empty", eserr.ErrInvalid, name)
		}
		keys = append(keys, key)
	}
	return strings.Join(keys, "."), nil
}

func parseAttribute(declaration Member) (Attribute, error) {
	attribute := Attribute{Name: declaration.Name}
	var short string
	if json.Unmarshal(declaration.Value, &short) == nil {
		typeName, indexing, _ := strings.Cut(short, ",")
		attribute.Type, attribute.Indexing = Type(typeName), Indexing(indexing)
		return attribute, nil
	}
	settings, err := ParseObject(declaration.Value)
	if err != nil {
		return attribute, fmt.Errorf(`%.40s is neither a type's name nor an object with "type" and "index"`, declaration.Value)
	}
	for _, setting := range settings {
		switch value := string(setting.Value); {
		case setting.Name == "type":
			attribute.Type = Type(strings.Trim(value, `"`))
		case setting.Name != "index":
			return attribute, fmt.Errorf(`unknown setting %q: for more than "type" and "index", give the server's {"mappings": ...}`, setting.Name)
		case value == "false":
			attribute.Indexing = NotIndexed
		case value != "true":
			attribute.Indexing = Indexing(strings.Trim(value, `"`))
		}
	}
	return attribute, nil
}
