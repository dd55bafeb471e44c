-- The other transactions that hold a lock on one of the relations $1.
SELECT
    l.virtualtransaction,
    l.pid,
    a.usename,
    a.application_name,
    a.state,
    min(l.relation::regclass::text) AS relation
FROM pg_locks AS l
LEFT JOIN pg_stat_activity AS a ON l.pid = a.pid
WHERE
    l.granted AND l.relation = any($1::oid[]) AND l.pid IS DISTINCT FROM pg_backend_pid()
    AND l.mode <> 'SIReadLock'
    AND l.database = (SELECT d.oid FROM pg_database AS d WHERE d.datname = current_database())
GROUP BY l.virtualtransaction, l.pid, a.usename, a.application_name, a.state
