-- name: extension
-- Where pg_stat_statements is created, whether it is loaded, and whether this role can pause it.
SELECT
    (
        SELECT n.nspname
        FROM pg_extension AS e
        INNER JOIN pg_namespace AS n ON e.extnamespace = n.oid
        WHERE e.extname = 'pg_stat_statements'
    ) AS nspname,
    'pg_stat_statements.max' IN (SELECT s.name FROM pg_settings AS s) AS loaded,
    current_setting('is_superuser')::bool AS may_hide;

-- name: immutable
-- The names of the functions that the planner runs for constants, whatever their types.
SELECT p.proname
FROM pg_proc AS p
GROUP BY p.proname
HAVING bool_and(p.provolatile = 'i');

-- name: leaves
-- Of the leaves $2 of the table $1: the fullest that could stand in for the table in a statement,
-- and their indexes whose first key is descending.
SELECT
    (
        SELECT c.relname
        FROM pg_class AS c
        INNER JOIN pg_class AS top ON top.oid = $1::oid AND c.relnamespace = top.relnamespace
        WHERE c.oid = ANY($2::oid[]) AND c.relkind = 'r' AND has_table_privilege(c.oid, 'SELECT')
        ORDER BY c.relpages DESC, c.oid ASC
        LIMIT 1
    ) AS stand_in,
    ARRAY(
        SELECT i.indexrelid FROM pg_index AS i
        WHERE i.indrelid = ANY($2::oid[]) AND i.indoption[0] & 1 = 1
    ) AS descending;

-- name: names
-- The users' relations but for leaves, and the functions whose bodies the planner may take in.
-- A statement can reach a partitioned table only by a name that `leads` there.
SELECT
    c.oid,
    n.nspname,
    c.relname AS name,
    c.relkind = 'p' AND NOT c.relispartition AS is_root,
    c.relkind IN ('p', 'v') OR c.relhasrules OR c.relrowsecurity AS leads,
    FALSE AS is_function
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE
    c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND (c.relkind = 'p' OR NOT c.relispartition)
    AND c.relpersistence <> 't'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND c.relname <> 'pg_stat_statements'
UNION ALL
SELECT
    p.oid,
    n.nspname,
    p.proname AS name,
    FALSE AS is_root,
    TRUE AS leads,
    TRUE AS is_function
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
INNER JOIN pg_language AS l ON p.prolang = l.oid
WHERE
    l.lanname = 'sql'
    AND p.proretset
    AND p.provolatile <> 'v'
    AND p.proconfig IS NULL
    AND n.nspname NOT IN ('pg_catalog', 'information_schema');

-- name: prepared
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
    ) AS roots;
