-- Tables of the kinds $1 that are not partitions: candidates for a misspelt name.
SELECT
    n.nspname,
    c.relname
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE strpos($1, c.relkind::text) > 0 AND NOT c.relispartition
ORDER BY c.oid DESC
LIMIT 5000
