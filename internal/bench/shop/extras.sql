-- What the benchmark adds to the shop, all beyond the ids that changes.pgbench touches.
INSERT INTO tags VALUES (5001, 'popular');
INSERT INTO product_tags SELECT id, 5001 FROM products WHERE id % 2 = 0;

INSERT INTO categories VALUES (1001, 'probes');
INSERT INTO products
SELECT 3 * :products + n, 'probe', '', 0, timestamptz '2024-01-01 00:00Z', 1001 FROM generate_series(0, :probes - 1) n;
