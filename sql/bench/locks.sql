-- The relations that this transaction has locked, but for the view that says so.
SELECT count(*) AS locks
FROM pg_locks AS l
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation <> 'pg_locks'::regclass
