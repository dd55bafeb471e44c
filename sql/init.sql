-- name: names
-- The names that are in use in the schema $1. A partitioned table's is also its default prefix.
SELECT
    c.relname AS taken,
    c.relkind = 'p' AND NOT c.relispartition AS is_prefix
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE n.nspname = $1::name
UNION ALL
SELECT
    p.proname AS taken,
    FALSE AS is_prefix
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
WHERE n.nspname = $1::name
UNION ALL
SELECT
    t.typname AS taken,
    FALSE AS is_prefix
FROM pg_type AS t
INNER JOIN pg_namespace AS n ON t.typnamespace = n.oid
WHERE n.nspname = $1::name;
