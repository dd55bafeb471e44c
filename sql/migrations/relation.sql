-- The name of the relation $1, and its columns' numbers.
SELECT
    n.nspname,
    c.relname,
    (
        SELECT coalesce(json_object_agg(a.attname, a.attnum), '{}') FROM pg_attribute AS a
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    ) AS numbers
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.oid = $1::oid
