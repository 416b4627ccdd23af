# Each statement runs on Pivot and on PostgreSQL, after the same set-up. The two must give the same command tag,
# returned rows and column names, or the same SQLSTATE, and leave the same rows in t.
setup: |
  CREATE TABLE t (id int PRIMARY KEY, name varchar(5) DEFAULT 'anon', n numeric(6,2) NOT NULL DEFAULT 1.5, day date);
  INSERT INTO t VALUES (1, 'a', 10, '2026-01-01'), (2, 'b', 20, NULL);
  INSERT INTO t VALUES (3, NULL, 30, '2026-03-03'), (4, 'd', 0, '2026-04-04');
  CREATE TABLE s (id int, name text, k bigint);
  INSERT INTO s VALUES (1, 'one', 100), (3, 'three', 300), (7, 'seven', 700), (8, NULL, NULL);
  CREATE TABLE twice (id int, k int);
  INSERT INTO twice VALUES (1, 5), (1, 5), (9, 6), (9, 6);
insert:
  - INSERT INTO t VALUES (5)
  - INSERT INTO t VALUES (5, DEFAULT, 2.345, '2026-05-05'), (6, 'x', DEFAULT, NULL) RETURNING *
  - INSERT INTO t (day, id) VALUES (TIMESTAMP '2026-05-05 10:00', 5.5) RETURNING id + 1, t.name AS who, t::text
  - INSERT INTO t (id, name) VALUES (5, 12), (6, true), (7, 'abc     ')
  - INSERT INTO t (id) VALUES ((SELECT max(id) + 1 FROM t))
  - INSERT INTO t AS x SELECT id + 10, name FROM s RETURNING x.*, (SELECT count(*) FROM t WHERE t.id < x.id)
  - INSERT INTO t SELECT 5, 'x', '2.5', '2026-05-05'
  - INSERT INTO t (id, day) SELECT id + 10, NULL FROM s ORDER BY id LIMIT 2
  - INSERT INTO t (SELECT id + 10, name, n, day FROM t)
  - INSERT INTO t VALUES (6), (5) ORDER BY 1 LIMIT 1
  - WITH x AS (SELECT 5 AS id) INSERT INTO t SELECT id FROM x RETURNING (SELECT id FROM x)
  - WITH RECURSIVE r (i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM r WHERE i < 8) INSERT INTO t TABLE r
  - WITH t AS (SELECT 9) INSERT INTO t WITH y AS (TABLE t) TABLE y
  - INSERT INTO t (id, n) SELECT 5, NULL WHERE false
  - INSERT INTO t DEFAULT VALUES
  - INSERT INTO t (id, n) VALUES (5, 1), (6, NULL)
  - INSERT INTO t (id, n) SELECT id + 10, k FROM s
  - INSERT INTO t (id, name) VALUES (5, 'too long')
  - INSERT INTO t (id, n) VALUES (5, 10000)
  - INSERT INTO t VALUES (3000000000)
  - INSERT INTO t VALUES ('x')
  - INSERT INTO t (id, day) VALUES (5, 1)
  - INSERT INTO t (id) SELECT name FROM s
  - INSERT INTO t (id, nothing) VALUES (5, 1)
  - INSERT INTO t (id) VALUES (5, 'x')
  - INSERT INTO t (id, name) SELECT 5
  - INSERT INTO t VALUES (5, 'x', 1, NULL, 1)
  - INSERT INTO t VALUES (id)
  - INSERT INTO t VALUES (5) RETURNING count(*)
update:
  - UPDATE t SET n = n * 1.005, name = DEFAULT WHERE id < 3 RETURNING *
  - UPDATE t AS x SET id = id + 10, n = id RETURNING x.id, n, to_jsonb(x)
  - UPDATE t SET n = 100 / n WHERE n <> 0
  - UPDATE t SET n = 100 / n
  - UPDATE t SET n = NULL WHERE id = 9
  - UPDATE t SET n = NULL WHERE id = 2
  - UPDATE t SET name = 'x' WHERE day > '2026-02-01'
  - UPDATE t SET (name, n) = ROW('x', DEFAULT), day = day + 1
  - UPDATE t SET (name, day) = (SELECT name, NULL::date FROM s WHERE s.id = t.id)
  - UPDATE t SET (id, n) = (SELECT id, k FROM twice)
  - UPDATE t SET (id, n) = (SELECT 1)
  - UPDATE t SET n = (SELECT sum(n) FROM t) WHERE id IN (SELECT id FROM s)
  - UPDATE t SET name = s.name, n = k FROM s WHERE s.id = t.id RETURNING *
  - UPDATE t SET n = n + k FROM twice WHERE twice.id = t.id RETURNING n, k, twice.*
  - UPDATE t SET n = w.k FROM s JOIN twice w USING (id), (VALUES (1)) v (one) WHERE s.id = t.id RETURNING s.name, one
  - UPDATE t SET n = other.n FROM t other WHERE other.id = t.id + 1 RETURNING t.n, other.id
  - WITH big AS (SELECT id FROM s WHERE k > 200) UPDATE t SET day = NULL FROM big WHERE big.id = t.id
  - UPDATE t SET n = 1 FROM s WHERE id = 1
  - UPDATE t SET n = 1 FROM s WHERE s.id = t.id RETURNING name
  - UPDATE t SET n = 1 FROM t
  - UPDATE t x SET n = t.n
  - UPDATE t SET nothing = 1
  - UPDATE t SET n = sum(n)
  - UPDATE t SET n = row_number() OVER ()
  - UPDATE t SET n = generate_series(1, 2)
  - UPDATE t SET day = name
  - UPDATE t SET n = 1 WHERE id
delete:
  - DELETE FROM t USING s
  - DELETE FROM t USING s, twice WHERE t.id = 1
  - WITH unused AS (TABLE s) DELETE FROM t
  - DELETE FROM t WHERE id <= 2 AND EXISTS (SELECT FROM s WHERE id = 99)
  - DELETE FROM t WHERE (SELECT count(*) FROM t WHERE id <= 2) = 3
  - DELETE FROM t
  - DELETE FROM t WHERE id <= 2
  - DELETE FROM t WHERE id <= 3 AND n::int % 20 = 10
  - DELETE FROM t WHERE day < '2027-01-01'
  - DELETE FROM t WHERE NOT name = 'a'
  - DELETE FROM t WHERE false
  - DELETE FROM t WHERE id <= 2 RETURNING *, n * 2
  - DELETE FROM t x WHERE NOT EXISTS (SELECT FROM s WHERE s.id = x.id)
  - DELETE FROM t WHERE id <= 2 AND n > (SELECT min(n) FROM t WHERE id <= 2)
  - DELETE FROM t USING twice WHERE twice.id = t.id RETURNING t.id, k
  - DELETE FROM t USING s WHERE t.id <= 2 AND s.id = 99
  - WITH gone AS (SELECT 4 AS id) DELETE FROM t WHERE id = ANY (TABLE gone)
merge:
  - MERGE INTO t USING s ON t.id > s.id + 2 WHEN MATCHED THEN UPDATE SET n = k WHEN NOT MATCHED THEN INSERT VALUES (id + 10)
  - >-
    MERGE INTO t USING s ON s.id = t.id AND EXISTS (SELECT FROM twice w WHERE w.id = s.id AND w.k < t.n)
    WHEN MATCHED THEN UPDATE SET (name, n) = (SELECT 'x', max(k) FROM twice) WHEN NOT MATCHED THEN INSERT VALUES (id + 10)
  - MERGE INTO t USING (SELECT) one ON id = 2 WHEN MATCHED THEN UPDATE SET n = 7 WHEN NOT MATCHED THEN INSERT VALUES (NULL)
  - MERGE INTO t USING s ON false WHEN MATCHED THEN UPDATE SET n = NULL WHEN NOT MATCHED AND k = 100 THEN INSERT VALUES (9)
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND k < 0 THEN UPDATE SET n = NULL WHEN MATCHED THEN DELETE
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND k = 300 THEN UPDATE SET name = s.name || '!' WHEN MATCHED THEN DELETE
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND k = 100 THEN UPDATE SET name = s.name || '!' WHEN MATCHED THEN DELETE
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED THEN UPDATE SET n = n + k WHEN NOT MATCHED THEN INSERT VALUES (id, name)
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND k > 200 THEN DELETE WHEN MATCHED THEN UPDATE SET name = s.name
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND n = 10 THEN DO NOTHING WHEN MATCHED THEN UPDATE SET n = DEFAULT
  - MERGE INTO t USING s ON s.id = t.id WHEN NOT MATCHED AND name IS NOT NULL THEN INSERT (n, id) VALUES (k, id)
  - >-
    MERGE INTO t x USING (SELECT id, k FROM s UNION ALL SELECT 4, 0) y ON y.id = x.id
    WHEN MATCHED AND n = 0 THEN UPDATE SET name = 'zero' WHEN MATCHED THEN UPDATE SET n = k / n
    WHEN NOT MATCHED AND k IS NULL THEN INSERT (id) VALUES (id) WHEN NOT MATCHED THEN INSERT (id, n) VALUES (-id, k)
  - MERGE INTO t USING s ON s.id = t.id AND t.id > 2 WHEN NOT MATCHED THEN INSERT (id) VALUES (id + 10)
  - MERGE INTO t USING s JOIN (VALUES (1), (7)) v (i) ON i = s.id ON t.id = i WHEN MATCHED THEN DELETE
  - WITH c AS (SELECT 2 AS i) MERGE INTO t USING c ON id = i WHEN MATCHED THEN UPDATE SET (name, n) = ('x', i)
  - MERGE INTO t USING t o ON o.id = t.id + 1 WHEN MATCHED THEN UPDATE SET n = o.n
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED THEN DO NOTHING
  - MERGE INTO t USING twice ON twice.id = t.id WHEN MATCHED THEN UPDATE SET n = k
  - MERGE INTO t USING twice ON twice.id = t.id WHEN MATCHED THEN DELETE
  - MERGE INTO t USING twice ON twice.id = t.id WHEN MATCHED AND k > 5 THEN DELETE
  - MERGE INTO t USING (VALUES (1, 1), (1, 2)) v (i, k) ON i = id WHEN MATCHED AND k = 2 THEN UPDATE SET n = k
  - MERGE INTO t USING s ON s.id = t.id WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, k)
  - MERGE INTO t USING s ON s.id = t.id WHEN NOT MATCHED THEN INSERT DEFAULT VALUES
  - MERGE INTO t USING s ON s.id = t.id WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)
  - MERGE INTO t USING s ON s.id = t.id WHEN MATCHED THEN UPDATE SET n = id
  - MERGE INTO t USING t ON true WHEN MATCHED THEN DELETE
upsert:
  - INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = (SELECT max(k) FROM s WHERE s.id = excluded.id)
  - INSERT INTO t VALUES (1), (2) ON CONFLICT (id) DO UPDATE SET n = 0 WHERE t.id IN (SELECT id FROM s)
  - INSERT INTO t VALUES (4), (5) ON CONFLICT (id) DO UPDATE SET n = 1 / t.n WHERE t.n <> 0
  - INSERT INTO t VALUES (5) ON CONFLICT (id) DO UPDATE SET n = NULL
  - INSERT INTO t VALUES (1.4), ('2'::int), (2 + 1) ON CONFLICT (id) DO NOTHING
  - INSERT INTO t VALUES (1.4), ('3') ON CONFLICT (id) DO NOTHING
  - INSERT INTO t SELECT 1 FROM s ON CONFLICT (id) DO NOTHING
  - WITH x AS (TABLE t) INSERT INTO t SELECT id + 2 FROM x ON CONFLICT (id) DO UPDATE SET n = (SELECT count(*) FROM x)
  - INSERT INTO t VALUES (1, 'x'), (5, 'y'), (5, 'z') ON CONFLICT (id) DO NOTHING RETURNING *
  - INSERT INTO t SELECT i % 7, i FROM generate_series(1, 9000) i ON CONFLICT (id) DO NOTHING
  - INSERT INTO t VALUES (1, 'x'), (5, 'y') ON CONFLICT (id) DO UPDATE SET name = excluded.name RETURNING *
  - INSERT INTO t AS o (id, n) VALUES (1, 5), (2, 50) ON CONFLICT (id) DO UPDATE SET n = o.n + excluded.n WHERE o.n < excluded.n
  - INSERT INTO t SELECT id, name FROM s ON CONFLICT (id) DO UPDATE SET (name, n) = (t.name || '!', excluded.n)
  - INSERT INTO t VALUES (3, 'x') ON CONFLICT (id) DO UPDATE SET n = 0 WHERE t.name <> excluded.name RETURNING id
  - INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 11 RETURNING t.id
  - INSERT INTO t VALUES (1), (1) ON CONFLICT (id) DO UPDATE SET n = 0
  - INSERT INTO t VALUES (5), (5) ON CONFLICT (id) DO UPDATE SET n = 0
  - INSERT INTO t VALUES (5), (5) ON CONFLICT (id) DO UPDATE SET n = 0 WHERE false
  - INSERT INTO t VALUES (1), (1) ON CONFLICT (id) DO UPDATE SET n = 0 WHERE false
  - INSERT INTO t (id, n) VALUES (1, 5), (1, 50) ON CONFLICT (id) DO UPDATE SET n = excluded.n WHERE t.n < excluded.n
  - INSERT INTO t (id, n) VALUES (1, 50), (1, 5) ON CONFLICT (id) DO UPDATE SET n = excluded.n WHERE t.n < excluded.n
  - INSERT INTO t (id, n) VALUES (1, NULL) ON CONFLICT (id) DO NOTHING
  - INSERT INTO t (id, n) VALUES (1, NULL) ON CONFLICT (id) DO UPDATE SET name = 'x'
  - INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = n + 1
  - INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 1 RETURNING excluded.n
  - INSERT INTO t VALUES (1) ON CONFLICT (nothing) DO NOTHING
