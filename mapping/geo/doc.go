// Package geo turns documents into features with geometry, and features into documents. It reads
// every spelling of geo_point and geo_shape, reprojects to WGS 84, and repairs what is safe to
// repair. It imports no client.
//
// A coordinate keeps its digits unless it is reprojected or moved by a repair.
//
// # The antimeridian
//
// An edge runs straight across the flat map, whichever way its ring winds, unless its ends are more
// than 270 degrees of longitude apart: then it takes the short way, over the antimeridian. An edge
// from -180 to 180 spans the map, and a ring that is cut off along ±180 stays on it. So a box from
// -100 to 100 covers Greenwich, and one from 170 to -170 covers Fiji. Any edge longer than 180 degrees
// gives a warning that says which way it went. To leave no doubt, add a point in its middle, or count
// on past 180.
package geo
