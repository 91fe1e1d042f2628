package dialecttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// Checker says what a release of Elasticsearch would not take in a request, if anything.
type Checker func(faultproxy.Request) error

// specification is the part that we read of dist/schema.json in Elastic's @elastic/request-converter.
type specification struct {
	Endpoints []endpoint   `json:"endpoints"`
	Types     []definition `json:"types"`

	release Release
	byName  map[typeName]*definition
}

type endpoint struct {
	Name         string       `json:"name"`
	Availability availability `json:"availability"`
	Request      typeName     `json:"request"`
	BodyRequired bool         `json:"requestBodyRequired"`
	URLs         []struct {
		Methods []string `json:"methods"`
		Path    string   `json:"path"`
	} `json:"urls"`
}

// availability is keyed by "stack" and "serverless". Nil means everywhere.
type availability map[string]struct {
	Since      string `json:"since"`
	Visibility string `json:"visibility"`
}

func (a availability) includes(release Release) bool {
	flavor := "stack"
	if release.Serverless {
		flavor = "serverless"
	}
	terms, listed := a[flavor]
	return a == nil || listed && (terms.Visibility == "" || terms.Visibility == "public") && release.reaches(terms.Since)
}

// LoadSpecification checks requests against a schema.json, less what it marks as not in the release.
func LoadSpecification(file string, release Release) (Checker, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	s := &specification{release: release, byName: map[typeName]*definition{}}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for i := range s.Types {
		s.byName[s.Types[i].Name] = &s.Types[i]
	}
	return s.check, s.correct()
}

// correct mends the places where the specification is known to differ from the server.
func (s *specification) correct() error {
	slice, multiGet := s.byName[typeName{"SlicedScroll", "_types"}], s.byName[typeName{"Request", "_global.mget"}]
	if slice == nil || multiGet == nil {
		return errors.New("the file is not Elastic's specification")
	}
	// It has a string here. The server reads a number, as every example in the manual sends.
	slice.Properties = slices.Insert(slice.Properties, 0, property{Name: "id", Type: instanceOf("number", "_builtins")})
	// It lists this for get and search. The server reads it for all three, in one function.
	multiGet.Query = append(multiGet.Query, property{Name: wire.VectorsParameter, Type: instanceOf("boolean", "_builtins")})
	return nil
}

func (s *specification) check(request faultproxy.Request) error {
	called, inPath := s.endpointOf(request)
	if called == nil {
		return errors.New("no such endpoint")
	}
	if !called.Availability.includes(s.release) {
		return fmt.Errorf("%s is not in this release", called.Name)
	}
	declared := s.byName[called.Request]
	parameters := slices.Clone(declared.Query)
	for _, common := range declared.Attached {
		parameters = append(parameters, s.byName[typeName{common, "_spec_utils"}].Properties...)
	}
	err := errors.Join(
		s.checkParameters(declared.Path, inPath, false),
		s.checkParameters(parameters, request.Query, true),
		s.checkBody(called, declared, request),
	)
	if err != nil {
		return fmt.Errorf("%s: %w", called.Name, err)
	}
	return nil
}

// endpointOf prefers the path with the fewest placeholders, as the server's router does.
func (s *specification) endpointOf(request faultproxy.Request) (best *endpoint, parameters url.Values) {
	for i, candidate := range s.Endpoints {
		for _, address := range candidate.URLs {
			found, matches := matchPath(address.Path, request.Path)
			if matches && slices.Contains(address.Methods, request.Method) && (best == nil || len(found) < len(parameters)) {
				best, parameters = &s.Endpoints[i], found
			}
		}
	}
	return best, parameters
}

// matchPath fills the placeholders of a template such as "/{index}/_search".
func matchPath(template, path string) (url.Values, bool) {
	if strings.Count(template, "/") != strings.Count(path, "/") {
		return nil, false
	}
	parameters, segments := url.Values{}, strings.Split(path, "/")
	for i, wanted := range strings.Split(template, "/") {
		name, isPlaceholder := strings.CutPrefix(strings.TrimSuffix(wanted, "}"), "{")
		isAPI := strings.HasPrefix(segments[i], "_") && segments[i] != "_all"
		if !isPlaceholder && wanted != segments[i] || isPlaceholder && (segments[i] == "" || name == "index" && isAPI) {
			return nil, false
		}
		if isPlaceholder {
			value, _ := url.PathUnescape(segments[i])
			parameters.Set(name, value)
		}
	}
	return parameters, true
}

func (s *specification) checkParameters(declared []property, given url.Values, demandRequired bool) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(given)) {
		parameter, known := s.find(declared, name)
		if !known {
			faults = append(faults, fmt.Errorf("unknown parameter %q", name))
			continue
		}
		value := given.Get(name)
		// A parameter's text may stand for a string, a list, or a number or flag. A bare name is true.
		readings := []json.RawMessage{encode(value), encode(strings.Split(value, ",")), json.RawMessage(value)}
		if value == "" {
			readings = []json.RawMessage{encode(true), encode("true")}
		}
		if !slices.ContainsFunc(readings, func(reading json.RawMessage) bool {
			return json.Valid(reading) && s.checkValue(parameter.Type, reading) == nil
		}) {
			faults = append(faults, fmt.Errorf("parameter %q cannot be %q", name, value))
		}
	}
	for _, parameter := range declared {
		if demandRequired && parameter.Required && !given.Has(parameter.Name) {
			faults = append(faults, fmt.Errorf("parameter %q is missing", parameter.Name))
		}
	}
	return errors.Join(faults...)
}

func (s *specification) checkBody(called *endpoint, declared *definition, request faultproxy.Request) error {
	body := PlainBody(request)
	switch {
	case len(body) == 0 && called.BodyRequired && !request.Query.Has("q"): // The parameter stands for a query.
		return errors.New("the body is missing")
	case len(body) == 0:
		return nil
	case declared.Body.Kind == "no_body":
		return errors.New("it takes no body")
	case !isJSON(request):
		return fmt.Errorf("the body is of type %q", request.Header.Get("Content-Type"))
	case called.Name == "bulk":
		operation := instanceOf("OperationContainer", "_global.bulk")
		for _, action := range bulkActions(body) {
			if err := s.checkValue(operation, action); err != nil {
				return err
			}
		}
		return nil
	case declared.Body.Kind == "value":
		return s.checkValue(declared.Body.Value, body)
	}
	return s.checkObject(&definition{Properties: declared.Body.Properties, Inherits: declared.Inherits}, body)
}

func isJSON(request faultproxy.Request) bool {
	mediaType, _, _ := strings.Cut(request.Header.Get("Content-Type"), ";")
	return slices.Contains([]string{"application/json", "application/x-ndjson"}, mediaType)
}
