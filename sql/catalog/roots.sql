-- The tables that have partitions or inheritance children and no parent, and who may read them.
SELECT
    n.nspname,
    c.relname,
    c.relkind = 'r' AS by_inheritance,
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS may_read
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE
    (c.relkind = 'p' OR (c.relkind = 'r' AND c.oid IN (SELECT i.inhparent FROM pg_inherits AS i)))
    AND NOT EXISTS (SELECT 1 FROM pg_inherits AS i WHERE i.inhrelid = c.oid)
    AND c.relpersistence <> 't'
ORDER BY n.nspname, c.relname
