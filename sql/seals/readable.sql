-- Whether the names $1 still stand for the leaves $2, and this role sees all their rows.
SELECT
    bool_and(
        to_regclass(leaf.spelt) IS NOT DISTINCT FROM leaf.oid AND NOT row_security_active(leaf.oid)
    ) AS readable
FROM unnest($1::text[], $2::oid[]) AS leaf (spelt, oid)
