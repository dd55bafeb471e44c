-- Locks the trigger $5 on the table $3.$4, so that nobody else can drop it. It should be the
-- trigger $1, and call the function $2. Both functions read the present catalog.
SELECT
    named.objid = $1::oid AS is_held,
    strpos(pg_get_triggerdef(named.objid), ' FUNCTION ' || $2::oid::regproc || '(') > 0 AS is_ours
FROM pg_get_object_address('trigger', ARRAY[$3, $4, $5]::text[], '{}') AS named
