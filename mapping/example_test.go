package mapping_test

import (
	"fmt"
	"log"

	"github.com/esthread/esthread/mapping"
)

func ExampleShapes_ToItem() {
	shapes := mapping.Shapes{"starship": {NameProperty: "title", Properties: map[string]mapping.Property{
		"built": {Type: mapping.Timestamp, Field: "built_at"},
		"cost":  {Type: mapping.Integer},
	}}}
	document := []byte(`{"title":"X-wing","built_at":"1977-05-25","cost":9007199254740993,"notes":"not in the shape"}`)
	item, err := shapes.ToItem("fleet", "starship", mapping.Locator{Index: "ships", ID: "12"}, document)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%s\n%s\n", item.ID, item.Name, item.Properties)

	document, err = shapes.ToDocument("starship", item)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", document)
	// Output:
	// es:fleet:ships:12
	// X-wing
	// {"title":"X-wing","built":"1977-05-25","cost":9007199254740993}
	// {"title":"X-wing","built_at":"1977-05-25","cost":9007199254740993}
}

func ExampleParseIndices() {
	indices, err := mapping.ParseIndices("ships:starship, logs-*")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(indices.ShapeOf("ships"))
	fmt.Println(indices.ShapeOf("logs-2026"))
	fmt.Println(indices.IndexFor("Spare Part"))
	// Output:
	// starship true
	// logs-2026 true
	// spare_part false <nil>
}
