-- name: direct
-- Behind a pooler, the process id $1 that the client was given is not the server's.
SELECT pg_backend_pid() = $1::bigint AS direct;

-- name: listen
LISTEN leafprobe;

-- name: lock
SELECT pg_advisory_xact_lock($1::bigint);

-- name: notifier
SELECT
    NOT pg_is_in_recovery() AS can_listen,
    count(*) > 0 AS installed
FROM pg_event_trigger AS t
WHERE t.evtname = 'leafprobe_notify' AND t.evtenabled <> 'D';

-- name: search_path
SELECT
    pg_catalog.current_setting('search_path') AS search_path,
    pg_catalog.current_schemas(FALSE) AS schema_names;

-- name: server
SELECT
    extract(EPOCH FROM now())::float8 AS now,
    current_setting('max_locks_per_transaction')::int
    * current_setting('max_connections')::int AS lock_slots;

-- name: set
-- Sets each of the settings $1 to its value in $2, for this transaction only.
SELECT pg_catalog.set_config(wanted.setting, wanted.val, TRUE)
FROM (
    SELECT
        pg_catalog.unnest($1::pg_catalog.text[]) AS setting,
        pg_catalog.unnest($2::pg_catalog.text[]) AS val
) AS wanted;

-- name: settings
-- The present values of the settings $1.
SELECT
    wanted.setting,
    pg_catalog.current_setting(wanted.setting, TRUE) AS val
FROM pg_catalog.unnest($1::pg_catalog.text[]) AS wanted (setting);

-- name: untimed
-- Switches the timeouts $2 off, if the server process is the one, $1, that the client was given.
-- Behind a pooler it is not, and the settings would stay behind for the pool's next client.
SELECT pg_catalog.set_config(pg_catalog.unnest($2::pg_catalog.text[]), '0', FALSE) AS val
WHERE pg_catalog.int48eq(pg_catalog.pg_backend_pid(), $1::pg_catalog.int8);
