-- The functions together, as reports and BI tools write them.
setup: CREATE TABLE orders (id int, customer varchar(40), email text, code char(5), placed timestamptz, shipped date, total numeric(12,2), rate float8, tags text[], extra jsonb)
setup: INSERT INTO orders VALUES
    (1, '  ada LOVELACE ', 'Ada@Example.com', 'A1', '2025-12-31 23:30:00.25+00', '2026-01-03', 1234.50, 0.075, '{new,gift}', '{"items": [{"sku": "x", "qty": 2, "price": 9.90}], "paid": true}'),
    (2, 'José Ñandú', 'jose+x@mail.example.org', 'B22', '2026-03-08 07:15+00', NULL, -15.05, 0, '{}', '{"items": [], "note": "a \"b\""}'),
    (3, '', 'nobody', '', '2024-02-29 12:00+00', '2024-02-29', 0, -1.5, '{a,NULL,a}', '{}'),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
setup: SET TIME ZONE 'America/Chicago'
SELECT initcap(trim(customer)), length(customer), customer = '' FROM orders
SELECT lower(split_part(email, '@', 2)), split_part(email, '.', -1) FROM orders
SELECT substring(email from position('@' in email) + 1), left(email, strpos(email, '@') - 1) FROM orders
SELECT id FROM orders WHERE lower(customer) LIKE '%ada%' OR email ILIKE '%' || 'MAIL' || '%'
SELECT id FROM orders WHERE email ~* '^[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}$'
SELECT id FROM orders WHERE code SIMILAR TO '[A-Z][0-9]+ *' AND customer !~ '^\s'
SELECT id FROM orders WHERE email LIKE '%' || lower(left(customer, 3)) || '%' OR email ~ ('^' || left(email, 1) || 'o')
SELECT regexp_replace(email, '^(.).*(@.*)$', '\1***\2'), regexp_replace(customer, '\s+', ' ', 'g') FROM orders
SELECT regexp_replace(lower(customer), '[^a-z0-9]+', '-', 'g'), translate(customer, 'éÑú', 'eNu') FROM orders
SELECT (regexp_match(email, '^([^+@]+)(\+[^@]*)?@(.+)$'))[2], substring(email from '\.(com|org|net)$') FROM orders
SELECT id, word FROM orders, regexp_split_to_table(trim(customer), '\s+') AS word
SELECT lpad(id::text, 5, '0') || '-' || code, rpad(code, 4, '.'), concat(code, '|'), length(code), code LIKE '%1' FROM orders
SELECT concat_ws(', ', nullif(trim(customer), ''), email, total, shipped) FROM orders
SELECT md5(concat(id, email)), encode(convert_to(customer, 'UTF8'), 'base64') FROM orders
SELECT format('%s owes %s since %s', customer, total, placed), format('%L, %I', shipped, coalesce(email, 'x')) FROM orders
SELECT string_agg(upper(left(email, 1)), '' ORDER BY id), max(length(email)), min(reverse(email)) FROM orders
SELECT date_trunc('day', placed), date_trunc('month', placed)::date, date_trunc('year', shipped) FROM orders
SELECT date_trunc('week', placed + interval '1 day') - interval '1 day', date_trunc('quarter', placed) + interval '3 months - 1 day' FROM orders
SELECT date_trunc('day', placed AT TIME ZONE 'Asia/Tokyo'), (placed AT TIME ZONE 'UTC')::date, placed AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Berlin' FROM orders
SELECT date_trunc('hour', placed) + floor(extract(minute from placed) / 15) * interval '15 minutes' FROM orders
SELECT CAST(extract(dow from placed) AS integer) + 1, CAST(extract(quarter from shipped) AS integer), extract(second from placed) FROM orders
SELECT floor(extract(epoch from placed) / 86400) * 86400 AS "time", count(*) FROM orders GROUP BY 1 ORDER BY 1
SELECT round(extract(epoch from shipped - placed) / 3600, 2), extract(day from shipped - placed), date_part('day', shipped::timestamp - placed::timestamp) FROM orders
SELECT extract(year from age(date '2026-06-15', shipped)) * 12 + extract(month from age(date '2026-06-15', shipped)), age(shipped, placed) FROM orders
SELECT (date_part('year', shipped) - date_part('year', placed)) * 12 + date_part('month', shipped) - date_part('month', placed) FROM orders
SELECT make_date(extract(year from placed)::int, extract(month from placed)::int, 1), shipped + make_interval(days => id) FROM orders
SELECT to_char(placed, 'YYYY-MM'), to_char(placed, 'IYYY-"W"IW'), trim(to_char(shipped, 'Day')), to_char(shipped, 'YYYYMMDD')::int FROM orders
SELECT to_char(placed, 'YYYY-MM-DD"T"HH24:MI:SS.MSOF'), to_char(placed, 'FMHH12:MIam TZ'), to_char(shipped - placed, 'DD "d" HH24:MI') FROM orders
SELECT to_date(to_char(shipped, 'DD.MM.YYYY'), 'DD.MM.YYYY'), to_timestamp(to_char(placed, 'YYYYMMDDHH24MISS'), 'YYYYMMDDHH24MISS') FROM orders
SELECT id FROM orders WHERE placed >= to_timestamp('2026-01-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US') OR shipped < to_date('2025-01-01', 'YYYY-MM-DD')
SELECT id FROM orders WHERE placed > date_trunc('month', now()) - interval '100 years' AND extract(isodow from placed) < 6
SELECT id FROM orders WHERE (placed, interval '3 days') OVERLAPS (timestamptz '2026-01-02', timestamptz '2026-01-05')
SELECT to_char(total, 'FM$999,990.00'), to_char(total, '9G999D99PR'), to_char(rate * 100, '990.0"%"') FROM orders
SELECT round(total * 1.075, 2), round((total * rate)::numeric, 1), ceil(total / 100), floor(total / 10.0) * 10, abs(total), sign(rate) FROM orders
SELECT round(100 * total / nullif(sum(abs(total)) OVER (), 0), 1), trunc(total)::int % 7, width_bucket(total, -100, 2000, 21) FROM orders
SELECT power(1 + rate, id), exp(rate), ln(nullif(abs(rate), 0)), sqrt(id), log(id) FROM orders
SELECT 2 * 6371 * asin(sqrt(power(sin(radians(id) / 2), 2) + cos(radians(rate)) * power(sin(radians(rate) / 2), 2))) FROM orders
SELECT cardinality(tags), array_length(tags, 1), tags[array_upper(tags, 1)], array_to_string(tags, '|', '?') FROM orders
SELECT id, tags @> '{gift}', tags && ARRAY['a', 'new'], tags <@ '{new,gift,x}', array_position(tags, 'a') FROM orders
SELECT tags || customer::text, array_append(tags, code::text), array_remove(tags, NULL), tags || tags FROM orders
SELECT id, array_to_string(ARRAY(SELECT DISTINCT upper(tag) FROM unnest(tags) tag ORDER BY 1), ',') FROM orders
SELECT (string_to_array(email, '.'))[2], array_length(regexp_split_to_array(email, '[@.]'), 1) FROM orders
SELECT id, item ->> 'sku', (item ->> 'qty')::int * (item ->> 'price')::numeric(8,2), item -> 'price' FROM orders, jsonb_array_elements(extra -> 'items') AS item
SELECT id, item FROM orders LEFT JOIN LATERAL jsonb_array_elements(extra -> 'items') AS item ON true
SELECT (extra ->> 'paid')::boolean, extra ->> 'note', extra #>> '{items,0,sku}', jsonb_array_length(extra -> 'items'), jsonb_typeof(extra -> 'paid') FROM orders
SELECT (extra #> ARRAY['items', '0', 'qty']::text[]) #>> ARRAY[]::text[], (extra::json #>> '{note}')::text FROM orders
SELECT id FROM orders WHERE extra -> 'paid' = 'true' OR extra @> '{"items": []}' OR extra = '{}'
SELECT key, count(*) FROM orders, jsonb_object_keys(extra) AS key GROUP BY key
SELECT extra || jsonb_build_object('id', id, 'at', placed), extra - 'items', jsonb_set(extra, '{paid}', to_jsonb(total > 0)) FROM orders
SELECT coalesce(json_agg(t ORDER BY id), '[]') FROM (SELECT id, code, placed, total, rate, tags, extra FROM orders) t
SELECT jsonb_object_agg(id, jsonb_strip_nulls(to_jsonb(o) - 'extra')) FROM orders o
SELECT json_build_object('n', count(*), 'total', sum(total), 'days', array_agg(shipped ORDER BY id)) FROM orders
SELECT id, jsonb_path_query_array(extra, '$.items[*] ? (@.qty > 1).sku') FROM orders WHERE extra @? '$.items'
UPDATE orders SET extra = jsonb_set(extra, '{n}', to_jsonb(id)), tags = array_append(tags, upper(email)), total = round(total * 1.1) RETURNING extra, tags, total
SELECT extra, tags, total FROM orders
