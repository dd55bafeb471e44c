-- For a connection of our own. The deadline replaces the timeouts of the role, which suit queries.
SELECT
    pg_catalog.set_config('statement_timeout', '0', FALSE) AS statement_timeout,
    pg_catalog.set_config('lock_timeout', '0', FALSE) AS lock_timeout
