-- How often this transaction has scanned each leaf, and how many locks it holds on it.
WITH held AS MATERIALIZED (
    SELECT
        relation,
        count(*) AS locks
    FROM pg_catalog.pg_locks
    WHERE pid = pg_catalog.pg_backend_pid()
    GROUP BY relation
)

SELECT
    pg_catalog.pg_partition_root(c.oid)::text AS root,
    c.oid::regclass::text AS leaf,
    pg_catalog.pg_stat_get_xact_numscans(c.oid) + (
        SELECT coalesce(sum(pg_catalog.pg_stat_get_xact_numscans(i.indexrelid)), 0)
        FROM pg_catalog.pg_index AS i
        WHERE i.indrelid = c.oid
    ) AS scans,
    coalesce(held.locks, 0) AS locks
FROM pg_catalog.pg_class AS c
LEFT JOIN held ON c.oid = held.relation
WHERE c.relispartition AND c.relkind IN ('r', 'f')
