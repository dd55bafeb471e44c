-- Switches the timeouts $2 off, if the server process is the one, $1, that the client was given.
-- Behind a pooler it is not, and the settings would stay behind for the pool's next client.
SELECT pg_catalog.set_config(pg_catalog.unnest($2::pg_catalog.text[]), '0', FALSE) AS val
WHERE pg_catalog.int48eq(pg_catalog.pg_backend_pid(), $1::pg_catalog.int8)
