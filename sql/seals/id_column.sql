-- What could make a seal on the column $2 of the table $1 unsound.
SELECT
    a.attnum,
    a.atttypid AS type_oid,
    a.attgenerated <> '' AS is_generated,
    coalesce(NOT coll.collisdeterministic, FALSE) AS is_loose
FROM pg_attribute AS a
LEFT JOIN pg_collation AS coll ON a.attcollation = coll.oid
WHERE a.attrelid = $1::oid AND a.attname = $2::name
