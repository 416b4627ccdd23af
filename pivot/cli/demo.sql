-- A year of an invented shop for outdoor gear. Chance comes from residues of n modulo a prime, so every run is the same.
CREATE TEMP VIEW dice AS
SELECT n::int AS n,
       (n * n % 1000003 * 7919 + n * 104729) % 1000003 / 1000003::float8 AS a,
       (n * n % 999983 * 611953 + n * 15485863) % 999983 / 999983::float8 AS b,
       (n * n % 999979 * 350377 + n * 32452843) % 999979 / 999979::float8 AS c
FROM generate_series(1::bigint, 120000) AS n;

CREATE TABLE products (id int NOT NULL, name text NOT NULL, category text NOT NULL, price numeric(8,2) NOT NULL);
INSERT INTO products VALUES
    (1, 'Wool socks', 'clothing', 14.50), (2, 'Steel bottle', 'kitchen', 22), (3, 'Head torch', 'tools', 34.90),
    (4, 'Gas canister', 'kitchen', 7.95), (5, 'Fleece', 'clothing', 69), (6, 'Day pack', 'packs', 79),
    (7, 'Pocket knife', 'tools', 41), (8, 'Rain jacket', 'clothing', 159), (9, 'Sleeping mat', 'camping', 89.50),
    (10, 'Camp stove', 'kitchen', 54.90), (11, 'Dry bag', 'packs', 18), (12, 'Compass', 'tools', 27.50),
    (13, 'Walking boots', 'clothing', 189), (14, 'Sleeping bag', 'camping', 219), (15, 'Trekking pack', 'packs', 199),
    (16, 'Two-person tent', 'camping', 349);
COMMENT ON TABLE products IS 'What the shop sells.';
COMMENT ON COLUMN products.price IS 'The list price today, in euros.';

CREATE TABLE customers WITH (sort_by = 'id') AS
SELECT n AS id,
       (ARRAY['Ada', 'Bruno', 'Chen', 'Dalia', 'Emil', 'Farah', 'Grace', 'Hugo', 'Inés', 'Jonas', 'Kenji', 'Léa'])[1 + floor(a * 12)::int]
       || ' ' || chr(65 + floor(c * 26)::int) || '.' AS name,
       city,
       region,
       date '2022-01-01' + floor(c * 1095)::int AS joined
FROM dice
JOIN (VALUES (0, 'Berlin', 'europe'), (1, 'Toronto', 'americas'), (2, 'Oslo', 'europe'), (3, 'Osaka', 'asia'),
             (4, 'Denver', 'americas'), (5, 'Zürich', 'europe'), (6, 'Seoul', 'asia'), (7, 'São Paulo', 'americas'))
    AS cities (place, city, region) ON place = floor(b * b * 8)::int
WHERE n <= 5000;
COMMENT ON TABLE customers IS 'One row for each account.';

CREATE TABLE orders (
    id int NOT NULL, customer_id int NOT NULL, region text NOT NULL, placed_at timestamptz NOT NULL, status text NOT NULL
) WITH (partition_by = 'region', sort_by = 'placed_at');
COMMENT ON TABLE orders IS 'The orders of 2025. Filters on region or placed_at skip files.';
COMMENT ON COLUMN orders.customer_id IS 'Refers to customers.id.';
COMMENT ON COLUMN orders.status IS 'delivered or returned.';

-- Trade grows through the year. It is loaded in two halves, so that the table has a history.
CREATE TEMP VIEW sales AS
SELECT n, customers.id, region,
       timestamptz '2025-01-01 00:00+00' + floor(power((n - a) / 40000, 0.8::float8) * 31536000) * interval '1 second' AS placed_at,
       'delivered' AS status
FROM dice JOIN customers ON customers.id = 1 + floor(b * b * 5000)::int
WHERE n <= 40000;
INSERT INTO orders SELECT * FROM sales WHERE placed_at < '2025-07-01 00:00+00';
INSERT INTO orders SELECT * FROM sales WHERE placed_at >= '2025-07-01 00:00+00';
UPDATE orders SET status = 'returned' WHERE id IN (SELECT n FROM dice WHERE c < 0.04);

CREATE TABLE order_items WITH (sort_by = 'order_id') AS
SELECT (n + 2) / 3 AS order_id, products.id AS product_id, 1 + floor(c * c * c * 3)::int AS quantity, price
FROM dice JOIN products ON products.id = 1 + floor(a * a * 16)::int
WHERE n % 3 = 0 OR b < 0.4;
COMMENT ON TABLE order_items IS 'The lines of each order.';
COMMENT ON COLUMN order_items.price IS 'What one cost when it was ordered, in euros.';

UPDATE products SET price = round(price * 1.05, 2) WHERE category = 'camping';

CREATE VIEW monthly_revenue AS
SELECT date_trunc('month', placed_at AT TIME ZONE 'UTC')::date AS month, region,
       count(DISTINCT orders.id) AS orders, sum(quantity * price) AS revenue
FROM orders JOIN order_items ON order_id = orders.id
WHERE status = 'delivered'
GROUP BY 1, 2;
COMMENT ON VIEW monthly_revenue IS 'Revenue in euros, without returned orders.';
