package proj

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
)

type route struct {
	crs geo.CRS
	way direction
}

// routes has the transform of each one that has worked, since a system is looked up for every feature.
var routes sync.Map

// throughPrograms gives a transform that asks cs2cs, once projinfo has described the system.
func throughPrograms(name geo.CRS, way direction) (geo.Transform, error) {
	if known, found := routes.Load(route{name, way}); found {
		return known.(geo.Transform), nil
	}
	// PROJ also takes pipelines and file names, and guesses at other text.
	crs, err := geo.ParseCRS(string(name))
	if err != nil {
		return nil, err
	}
	transform, err := newTransform(crs, way)
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New("it takes PROJ, whose programs cs2cs and projinfo are not on the PATH; on Debian, install proj-bin")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w %s: %w", eserr.ErrInvalid, geo.ErrUnknownCRS, crs, err)
	}
	known, _ := routes.LoadOrStore(route{name, way}, transform)
	return known.(geo.Transform), nil
}

func newTransform(crs geo.CRS, way direction) (geo.Transform, error) {
	northingFirst, err := listsNorthingFirst(crs)
	if err != nil {
		return nil, err
	}
	database, err := findDatabase()
	if err != nil {
		return nil, err
	}
	// Each side has the order that its system lists, and WGS 84 lists the latitude first.
	converter := &cs2cs{database: database, from: crs, to: geo.WGS84}
	swapsGiven, swapsResult := northingFirst, true
	if way == fromDegrees {
		converter.from, converter.to, swapsGiven, swapsResult = geo.WGS84, crs, true, northingFirst
	}
	if _, _, err := converter.convert(0, 0); err != nil && !errors.Is(err, errNoResult) {
		return nil, err
	}
	return func(x, y float64) (_, _ float64, err error) {
		if swapsGiven {
			x, y = y, x
		}
		if x, y, err = converter.convert(x, y); swapsResult {
			x, y = y, x
		}
		return x, y, err
	}, nil
}

func projinfo(arguments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	output, err := exec.CommandContext(ctx, "projinfo", arguments...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("projinfo: %s", cmp.Or(gist(string(failure.Stderr)), failure.Error()))
	}
	return output, err
}

// gist is the first line of a complaint, which has the cause.
func gist(complaints string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(complaints), "\n")
	return first
}

// description is a system in PROJJSON. One with heights has its plane as the first component.
type description struct {
	Type       string
	Components []description
	System     struct {
		Axis []struct {
			Name, Direction string
			Unit            json.RawMessage
		}
	} `json:"coordinate_system"`
}

func listsNorthingFirst(crs geo.CRS) (bool, error) {
	text, err := projinfo("-q", "-o", "PROJJSON", string(crs))
	var described description
	if err == nil {
		err = json.Unmarshal(text, &described)
	}
	if len(described.Components) > 0 {
		described = described.Components[0]
	}
	axes := described.System.Axis
	switch {
	case err != nil:
		return false, err
	case len(axes) < 2 || described.Type == "GeodeticCRS":
		return false, errors.New("it is no system of a map")
	case described.Type == "GeographicCRS" && string(axes[0].Unit) != `"degree"`:
		return false, errors.New("its angles are not degrees, which cs2cs would take them for")
	case axes[0].Direction == axes[1].Direction: // Around a pole.
		return axes[0].Name == "Northing", nil
	}
	return axes[0].Direction == "north" && axes[1].Direction == "east", nil
}

func findDatabase() (string, error) {
	folders, err := projinfo("--searchpaths")
	for folder := range strings.Lines(string(folders)) {
		path := filepath.Join(strings.TrimSpace(folder), databaseName)
		if _, err := os.Stat(path); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", cmp.Or(err, errors.New("projinfo does not say where "+databaseName+" is"))
}
