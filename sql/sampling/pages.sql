-- The present size of the relations $1. pg_relation_size locks each only while it looks.
SELECT
    leaf.oid,
    coalesce(pg_relation_size(leaf.oid), 0) / current_setting('block_size')::int AS pages
FROM unnest($1::oid[]) AS leaf (oid)
