-- The partitioned tables that are not partitions themselves, and whether this role may read them.
SELECT
    n.nspname,
    c.relname,
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS may_read
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.relkind = 'p' AND NOT c.relispartition AND c.relpersistence <> 't'
ORDER BY n.nspname, c.relname
