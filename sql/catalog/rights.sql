-- What stands in the way of publishing readers for the table $1 with the live table $2.
SELECT
    current_user AS role_name,
    current_setting('transaction_read_only')::bool AS read_only,
    pg_is_in_recovery() AS standby,
    has_schema_privilege(c.relnamespace, 'USAGE')
    AND has_schema_privilege(c.relnamespace, 'CREATE') AS may_create,
    has_table_privilege(c.oid, 'SELECT') AS may_read,
    coalesce(has_table_privilege($2::oid, 'SELECT'), TRUE) AS may_read_live
FROM pg_class AS c
WHERE c.oid = $1::oid
