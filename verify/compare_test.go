package verify_test

import (
	"encoding/json"
	"fmt"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func ExampleCompare() {
	shape := mapping.Shape{Properties: map[string]mapping.Property{
		"built": {Type: mapping.Timestamp, Field: "built_at"}, "length": {}, "serial": {}, "pilot": {},
	}}
	source := `{"serial":9007199254740993,"length":12.50,"built_at":"2020-01-01","pilot":null,"outside":1}`
	item := mapping.Item{Properties: json.RawMessage(`{"built":1577836800000,"length":12.5,"serial":9007199254740992}`)}

	differences, err := verify.Compare(shape, json.RawMessage(source), item)
	if err != nil {
		panic(err)
	}
	for _, difference := range differences {
		fmt.Printf("%s: %q and %q\n", difference.Name, difference.Index, difference.Thread)
	}
	// Output:
	// serial: "9007199254740993" and "9007199254740992"
	// pilot: "null" and ""
}
