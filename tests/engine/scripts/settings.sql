-- set, show and reset
SET application_name = 'monthly report'
SHOW application_name
RESET application_name
SHOW application_name
SET statement_timeout = 90000
SHOW statement_timeout
SET statement_timeout TO '2min'
SHOW statement_timeout
SET statement_timeout = 'soon'
SET statement_timeout TO DEFAULT
SHOW statement_timeout
SET no_such_thing = 1
SHOW no_such_thing
SET server_version = '1'
SET app.tenant = 'acme'
SELECT current_setting('app.tenant'), current_setting('app.none', true)
SELECT set_config('app.tenant', 'other', false)
SHOW app.tenant
SELECT set_config('nonsense', 'x', false)
SET DateStyle = 'ISO'
SHOW DateStyle

-- settings follow the transaction
BEGIN
SET application_name = 'a'
SAVEPOINT s
SET application_name = 'b'
ROLLBACK TO s
SHOW application_name
SET LOCAL application_name = 'c'
SHOW application_name
COMMIT
SHOW application_name
BEGIN
SET application_name = 'd'
ROLLBACK
SHOW application_name
SET application_name = 'e'; SELECT 1 / 0
SHOW application_name

-- time zones
SET TIME ZONE 'asia/kolkata'
SHOW timezone
SELECT timestamptz '2026-01-01 00:00+00', timestamptz '2026-01-01 00:00'::text
SET TIME ZONE -8
SHOW timezone
SELECT timestamptz '2026-01-01 00:00+00', (timestamptz '2026-01-01 00:00+00')::timestamp
SET TIME ZONE 'GMT-05:30'
SELECT timestamptz '2026-01-01 00:00+00', (timestamptz '2026-01-01 00:00+00')::timestamp
SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE
SELECT timestamptz '2026-01-01 00:00+00', (timestamptz '2026-01-01 00:00+00')::timestamp
SET TIME ZONE 'Mars/Olympus'
SET TIME ZONE DEFAULT
SHOW TIME ZONE

-- timeouts
SET statement_timeout = '50ms'
SELECT pg_sleep(20)
SELECT count(*) FROM generate_series(1, 30000) a, generate_series(1, 30000) b WHERE md5((a + b)::text) = ''
RESET ALL
SHOW statement_timeout

-- a time zone in hours
SET TIME ZONE INTERVAL '-2' HOUR
SHOW timezone
