// Package mapping is the vocabulary of items, links and shapes, and the conversions between a
// document and an item. It imports no client, so an adapter for another system can reuse it.
//
// Values pass as JSON text: no number becomes a float64, and null, an absent field, "", [] and {}
// stay distinct.
package mapping
