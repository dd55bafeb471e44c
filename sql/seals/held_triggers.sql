-- The triggers on the leaf $2 that call the function $1. The two functions read the catalog as it
-- is now, whatever our snapshot. The second locks the trigger, so that nobody else can drop it.
SELECT
    own.object_names,
    (pg_get_object_address(own.type, own.object_names, '{}')).objid = t.oid AS is_held
FROM pg_trigger AS t
CROSS JOIN LATERAL pg_identify_object_as_address(t.tableoid, t.oid, 0) AS own
WHERE t.tgfoid = $1::oid AND t.tgrelid = $2::oid AND own.object_names IS NOT NULL
