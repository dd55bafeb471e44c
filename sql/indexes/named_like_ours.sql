SELECT
    i.indrelid AS leaf,
    t.relname AS leaf_name,
    n.nspname,
    c.relname
FROM pg_index AS i
INNER JOIN pg_class AS c ON i.indexrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
INNER JOIN pg_class AS t ON i.indrelid = t.oid
WHERE NOT c.relispartition AND c.relname ~ '_lp[0-9a-f]{18}$'
