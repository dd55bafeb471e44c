-- The triggers that call one of the functions $1, each with the root of its leaf's tree.
SELECT
    t.oid,
    t.tgrelid AS leaf,
    coalesce(pg_partition_root(t.tgrelid), t.tgrelid)::regclass::text AS root
FROM pg_trigger AS t
WHERE
    t.tgfoid = any($1::oid[])
    -- A migration's snapshot can be older than a leaf's drop.
    AND (pg_identify_object_as_address(t.tableoid, t.oid, 0)).object_names IS NOT NULL
