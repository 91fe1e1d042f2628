// Package followtest holds only a test: two followers of a shop's view, under random transactions, migrations,
// kills, pauses and outages. After each round the index has to equal what the test works out from the tables.
//
// "make follow-faults" runs its long form. See docs/contributing/faults.md.
package followtest
