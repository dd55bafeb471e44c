-- The leaf $1 as it is called now, and whether this transaction may work on it. Any role may see
-- which processes are building an index, though not what they build.
SELECT
    n.nspname,
    c.relname,
    pg_try_advisory_xact_lock($2::int, c.oid::int) AND NOT EXISTS (
        SELECT 1
        FROM pg_locks AS l
        INNER JOIN pg_stat_progress_create_index AS p ON l.pid = p.pid AND l.database = p.datid
        WHERE
            l.relation = c.oid
            AND l.mode = 'ShareUpdateExclusiveLock'
            AND p.datname = current_database()
    ) AS claimed
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.oid = $1::oid
