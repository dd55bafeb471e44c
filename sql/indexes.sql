-- name: claim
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
WHERE c.oid = $1::oid;

-- name: leaves
{% import "macros/catalog.sql.j2" as parts %}
-- The leaves of the table $1 or, if it is a plain table, itself.
WITH RECURSIVE members AS (
    {{ parts.members() }}
)

SELECT
    c.oid,
    n.nspname,
    c.relname,
    c.relkind = 'f' AS is_foreign
FROM members
INNER JOIN pg_class AS c ON members.oid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.relkind <> 'p' AND NOT members.detaching AND (c.relispartition OR c.oid = $1::oid)
ORDER BY c.oid DESC;

-- name: let_go
-- A statement with parameters keeps its snapshot until the next one, and a build would wait for it.
SELECT pg_stat_clear_snapshot();

-- name: named_like_ours
SELECT
    i.indrelid AS leaf,
    t.relname AS leaf_name,
    n.nspname,
    c.relname
FROM pg_index AS i
INNER JOIN pg_class AS c ON i.indexrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
INNER JOIN pg_class AS t ON i.indrelid = t.oid
WHERE NOT c.relispartition AND c.relname ~ '_lp[0-9a-f]{18}$';

-- name: progress
-- How far the build on the leaf $1 has come, and whether DDL is queueing behind the work on it.
SELECT
    p.phase,
    p.current_locker_pid AS waiting_for,
    coalesce(
        100 * p.blocks_done / nullif(p.blocks_total, 0),
        100 * p.tuples_done / nullif(p.tuples_total, 0)
    ) AS percent,
    EXISTS(
        SELECT 1 FROM pg_locks AS l
        WHERE
            l.relation = $1::oid
            AND l.database = d.oid
            AND NOT l.granted
            AND l.mode ~ '^(AccessExclusive|Exclusive|ShareRowExclusive|Share)Lock$'
    ) AS in_the_way
FROM pg_database AS d
LEFT JOIN pg_stat_progress_create_index AS p ON d.oid = p.datid AND p.relid = $1::oid
WHERE d.datname = current_database();

-- name: trial_result
SELECT
    i.indrelid AS oid,
    pg_get_indexdef(i.indexrelid) AS definition
FROM pg_index AS i
WHERE i.indrelid = 'pg_temp.leafprobe_trial'::regclass;

-- name: untimed
-- For a connection of our own, whose other timeouts are off already. A build waits for old
-- transactions as for locks, and only the deadline limits that.
SELECT pg_catalog.set_config('lock_timeout', '0', FALSE) AS lock_timeout;

-- name: usage
SELECT
    coalesce(sum(pg_relation_size(given.oid)), 0)::bigint AS bytes,
    coalesce(sum(pg_stat_get_numscans(given.oid)), 0)::bigint AS scans
FROM unnest($1::oid[]) AS given (oid);
