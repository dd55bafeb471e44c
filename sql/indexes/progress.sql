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
WHERE d.datname = current_database()
