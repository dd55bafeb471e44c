-- name: barred
-- The relations of this database that a reader would have to wait for.
SELECT l.relation
FROM pg_locks AS l
INNER JOIN pg_database AS d ON l.database = d.oid
WHERE l.locktype = 'relation' AND l.mode = 'AccessExclusiveLock' AND d.datname = current_database();

-- name: hidden
-- Whether policies decide which rows of the table $1.$2 this role sees.
SELECT row_security_active(format('%I.%I', $1::text, $2::text)) AS hidden;

-- name: pages
-- The present size of the relations $1. pg_relation_size locks each only while it looks.
SELECT
    leaf.oid,
    coalesce(pg_relation_size(leaf.oid), 0) / current_setting('block_size')::int AS pages
FROM unnest($1::oid[]) AS leaf (oid);
