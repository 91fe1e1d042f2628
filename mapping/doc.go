// Package mapping is the vocabulary of items, links and shapes, and the conversions between a
// document and an item. It imports no client, so an adapter for another system can reuse it.
//
// Values pass as JSON text: no number becomes a float64, and null, an absent field, "", [] and {}
// stay distinct.
//
// Start with [Shapes.ToItem] and [Shapes.ToDocument], or with [Flatten]. Their errors, and those of
// [ParseIndices] and [ParseShapes], match eserr.ErrInvalid or, past a document's limits, eserr.ErrTooLarge.
package mapping
