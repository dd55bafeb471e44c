-- The triggers on the leaf $2 that call one of the functions $1. Whatever our snapshot, the names
-- are the present ones, and a trigger that has been dropped has none.
SELECT
    t.oid,
    t.tgfoid,
    own.object_names[1] AS nspname,
    own.object_names[2] AS relname,
    own.object_names[3] AS tgname,
    c.relkind = 'r' AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AS may_lock
FROM pg_trigger AS t
INNER JOIN pg_class AS c ON t.tgrelid = c.oid
CROSS JOIN LATERAL pg_identify_object_as_address(t.tableoid, t.oid, 0) AS own
WHERE t.tgfoid = any($1::oid[]) AND t.tgrelid = $2::oid AND own.object_names IS NOT NULL
