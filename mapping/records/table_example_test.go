package records_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/esthread/esthread/mapping/records"
)

func ExampleTable() {
	table, err := records.NewTable(records.TableOptions{})
	if err != nil {
		log.Fatal(err)
	}
	sheet, err := table.Add("prices.csv", strings.NewReader("code;price\n007;9\n012;2,16\n"))
	if err != nil {
		log.Fatal(err)
	}
	settled, err := table.Settle()
	if err != nil {
		log.Fatal(err)
	}
	defer table.Close()
	fmt.Println(string(settled.Fields.Get("price")))
	for record, err := range sheet.Records() {
		fmt.Println(string(record.Feature.Properties), record.Err, err)
	}
	// Output:
	// {"type":"double"}
	// {"code":"007","price":9} <nil> <nil>
	// {"code":"012","price":2.16} <nil> <nil>
}
