-- The relation named $2 in the first of the schemas $1 that has one.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    c.relkind::text AS kind,
    c.relispartition,
    c.relkind <> 'p' AND EXISTS (
        SELECT 1 FROM pg_inherits AS i WHERE i.inhparent = c.oid
    ) AS by_inheritance
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE n.nspname = any($1::name[]) AND c.relname = $2::name
ORDER BY array_position($1::name[], n.nspname)
LIMIT 1
