-- Of the relations $1. An outsider may read one of them, but not the column $3 of the table $2.
SELECT
    c.oid,
    coalesce(pg_total_relation_size(c.oid), 0) AS bytes,
    c.relispopulated AND pg_relation_size(c.oid) > 0 AS filled,
    ARRAY(
        SELECT coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC')
        FROM aclexplode(c.relacl) AS given
        WHERE
            c.relkind = 'm' AND given.privilege_type = 'SELECT' AND given.grantee <> c.relowner
            AND NOT has_column_privilege(given.grantee, $2::oid, $3::int2, 'SELECT')
    ) AS outsiders
FROM pg_class AS c
WHERE c.oid = any($1::oid[])
