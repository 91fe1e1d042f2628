//go:build unix

package followtest

import "fmt"

// Ids are drawn from 1 up to these. Product 0 is kept for the transaction that outlasts a check.
const (
	products   = 400
	variants   = 900
	categories = 40
	tags       = 80
)

func namesTable(name string) string {
	return "CREATE TABLE " + name + " (id int PRIMARY KEY, name text NOT NULL)"
}

// numbers is a table of n, for both databases.
func numbers(first, last string) string {
	return fmt.Sprintf("(WITH RECURSIVE s (n) AS (SELECT %s UNION ALL SELECT n + 1 FROM s WHERE n < %s) SELECT n FROM s) AS s", first, last)
}

// schema has no foreign key to a category or a tag, so that one can go while products name it.
func schema() []string {
	upTo := func(last int) string { return numbers("0", fmt.Sprint(last)) }
	return []string{
		namesTable("categories"),
		namesTable("tags"),
		`CREATE TABLE products (id int PRIMARY KEY, title text NOT NULL, cents int NOT NULL, category_id int NOT NULL,
			hidden int NOT NULL DEFAULT 0, note_0 text DEFAULT 'none')`,
		`CREATE TABLE variants (id int PRIMARY KEY,
			product_id int NOT NULL REFERENCES products ON DELETE CASCADE ON UPDATE CASCADE, sku text NOT NULL, stock int NOT NULL)`,
		`CREATE TABLE product_tags (product_id int NOT NULL REFERENCES products ON DELETE CASCADE ON UPDATE CASCADE,
			tag_id int NOT NULL, PRIMARY KEY (product_id, tag_id))`,
		"CREATE INDEX products_by_category ON products (category_id)",
		"CREATE INDEX variants_by_product ON variants (product_id)",
		"CREATE INDEX product_tags_by_tag ON product_tags (tag_id)",
		"INSERT INTO categories SELECT n, 'category ' || n FROM " + upTo(categories),
		"INSERT INTO tags SELECT n, 'tag ' || n FROM " + upTo(tags),
		fmt.Sprintf("INSERT INTO products (id, title, cents, category_id) SELECT n, 'product ' || n, n, n %% %d FROM %s WHERE n %% 5 < 4",
			categories, upTo(products)),
		fmt.Sprintf("INSERT INTO variants SELECT n, id, 'sku ' || n, 1 FROM %s JOIN products ON id = n %% %d + 1", upTo(variants), products),
		fmt.Sprintf("INSERT INTO product_tags SELECT id, (id * 7 + n * 13) %% %d + 1 FROM products, %s", tags, upTo(1)),
	}
}
