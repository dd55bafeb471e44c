-- name: locks
-- The relations that this transaction has locked, but for the view that says so.
SELECT count(*) AS locks
FROM pg_locks AS l
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation <> 'pg_locks'::regclass;

-- name: room
-- The least size of the shared lock table, and how much of it other sessions hold now.
SELECT
    current_setting('max_locks_per_transaction')::bigint * (
        current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int
    ) AS slots,
    count(*) AS taken
FROM pg_locks AS l
WHERE NOT l.fastpath AND l.mode <> 'SIReadLock' AND l.pid IS DISTINCT FROM pg_backend_pid();

-- name: settle
-- For a connection that is ours alone, and that runs each read as a transaction of its own.
SELECT
    pg_catalog.set_config('default_transaction_read_only', 'on', FALSE) AS read_only,
    pg_catalog.set_config('lock_timeout', '2s', FALSE) AS lock_timeout,
    pg_catalog.set_config('plan_cache_mode', $1, FALSE) AS plan_cache_mode;

-- name: source
SELECT p.prosrc FROM pg_proc AS p
WHERE p.oid = $1::oid;
