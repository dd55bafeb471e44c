-- Whether a subscription writes to one of the relations $1.
SELECT 1 FROM pg_subscription_rel AS r
WHERE r.srrelid = any($1::oid[])
