-- The least size of the shared lock table, and how much of it other sessions hold now.
SELECT
    current_setting('max_locks_per_transaction')::bigint * (
        current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int
    ) AS slots,
    count(*) AS taken
FROM pg_locks AS l
WHERE NOT l.fastpath AND l.mode <> 'SIReadLock' AND l.pid IS DISTINCT FROM pg_backend_pid()
