-- name: subscriptions
-- Whether a subscription writes to one of the relations $1.
SELECT 1 FROM pg_subscription_rel AS r
WHERE r.srrelid = any($1::oid[]);

-- name: unsafe
-- The SECURITY DEFINER functions whose body starts with $2: in the schema $1, or this role's own.
SELECT
    p.oid::regprocedure::text AS signature,
    ltrim(p.prosrc, E'\r\n') AS body,
    p.prorettype = 'trigger'::regtype AS is_trigger,
    pg_has_role(p.proowner, 'USAGE') AS may_change
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
WHERE
    p.prosecdef
    AND starts_with(ltrim(p.prosrc, E'\r\n'), $2)
    AND (
        n.nspname = $1::name
        OR (pg_has_role(p.proowner, 'USAGE') AND has_schema_privilege(n.oid, 'USAGE'))
    )
ORDER BY p.oid;
