-- Of the statement $1, which has just been prepared: the base types of those parameters that
-- are domains, and the partitioned tables that it has locked.
WITH RECURSIVE bases AS (
    SELECT
        given.n,
        given.oid,
        FALSE AS below
    FROM pg_catalog.pg_prepared_statements AS s
    CROSS JOIN pg_catalog.unnest(s.parameter_types::oid[]) WITH ORDINALITY AS given (oid, n)
    WHERE s.name = $1
    UNION ALL
    SELECT
        bases.n,
        t.typbasetype AS oid,
        TRUE AS below
    FROM bases
    INNER JOIN pg_catalog.pg_type AS t ON bases.oid = t.oid AND t.typtype = 'd'
)

SELECT
    ARRAY(
        SELECT ARRAY[bases.n::text, pg_catalog.format_type(bases.oid, -1)]
        FROM bases
        INNER JOIN pg_catalog.pg_type AS t ON bases.oid = t.oid AND t.typtype <> 'd'
        WHERE bases.below
    ) AS domains,
    ARRAY(
        SELECT DISTINCT pg_catalog.pg_partition_root(l.relation)::oid
        FROM pg_catalog.pg_locks AS l
        WHERE
            l.pid = pg_catalog.pg_backend_pid()
            AND (
                SELECT c.relkind FROM pg_catalog.pg_class AS c
                WHERE c.oid = l.relation
            ) = 'p'
    ) AS roots
