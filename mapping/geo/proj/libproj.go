//go:build proj

package proj

/*
#cgo pkg-config: proj
#include <stdlib.h>
#include <proj.h>

// Datum grids differ from machine to machine, and move results by metres. With the database open,
// a search path that is no directory hides them.
static PJ_CONTEXT *context_without_grids(void) {
	PJ_CONTEXT *context = proj_context_create();
	proj_log_level(context, PJ_LOG_NONE);
	proj_context_set_enable_network(context, 0);
	const char *database = proj_context_get_database_path(context);
	if (database != NULL) {
		proj_context_set_database_path(context, database, NULL, NULL);
		database = proj_context_get_database_path(context);
		proj_context_set_search_paths(context, 1, &database);
	}
	return context;
}

// Go cannot use PJ_COORD, which is a union.
static PJ_XY transform(PJ *operation, PJ_DIRECTION direction, double x, double y) {
	proj_errno_reset(operation);
	return proj_trans(operation, direction, proj_coord(x, y, 0, __builtin_huge_val())).xy;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
)

// library guards the one context, which is not safe for concurrent use. An operation is slow to
// make and PROJ's database is finite, so each is kept for the life of the process.
var library struct {
	sync.Mutex
	context    *C.PJ_CONTEXT
	operations map[geo.CRS]*C.PJ
}

func lookup(name geo.CRS, way direction) (geo.Transform, error) {
	// PROJ also takes pipelines and file names, and guesses at other text.
	crs, err := geo.ParseCRS(string(name))
	if err != nil {
		return nil, err
	}
	library.Lock()
	defer library.Unlock()
	if library.context == nil {
		library.context, library.operations = C.context_without_grids(), map[geo.CRS]*C.PJ{}
	}
	operation := library.operations[crs]
	if operation == nil {
		if operation = newOperation(crs); operation == nil {
			return nil, fmt.Errorf("%w: %w %s: the database of PROJ %d.%d has no way from it to WGS 84",
				eserr.ErrInvalid, geo.ErrUnknownCRS, crs, C.PROJ_VERSION_MAJOR, C.PROJ_VERSION_MINOR)
		}
		library.operations[crs] = operation
	}
	heading := [...]C.PJ_DIRECTION{toDegrees: C.PJ_FWD, fromDegrees: C.PJ_INV}[way]
	return func(x, y float64) (float64, float64, error) {
		library.Lock()
		defer library.Unlock()
		result := C.transform(operation, heading, C.double(x), C.double(y))
		if math.IsInf(float64(result.x), 0) {
			return 0, 0, errors.New("PROJ: " + C.GoString(C.proj_context_errno_string(library.context, C.proj_errno(operation))))
		}
		return float64(result.x), float64(result.y), nil
	}, nil
}

func newOperation(crs geo.CRS) *C.PJ {
	source, target := C.CString(string(crs)), C.CString(string(geo.WGS84))
	defer C.free(unsafe.Pointer(source))
	defer C.free(unsafe.Pointer(target))
	operation := C.proj_create_crs_to_crs(library.context, source, target, nil)
	if operation == nil {
		return nil
	}
	defer C.proj_destroy(operation)
	// Some systems list the northing first; GeoJSON never does.
	return C.proj_normalize_for_visualization(library.context, operation)
}
